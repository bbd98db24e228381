// Two agents, as if on two hosts, share a conversation. It needs DATABASE_URL.
import pg from 'pg'
import { agent } from 'it-harness/harnesses'
import { postgresSessions } from 'it-harness/postgres'
import { scripted } from 'it-harness/testing'

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL })
pool.on('error', (error) => console.error(error.message))

const model = scripted(({ messages }) => `Messages so far: ${messages.length}`)
const here = agent({ model, sessions: postgresSessions(pool) })
const there = agent({ model, sessions: postgresSessions(pool) })

console.log((await here.run('Hello', { session: 'example' })).text)
console.log((await there.run('Hello again', { session: 'example' })).text)

await postgresSessions(pool).delete('example')
await pool.end()

// Output:
// Messages so far: 1
// Messages so far: 3
