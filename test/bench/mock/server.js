/** The provider: a process of its own on loopback. It prints its URL, and lives until its stdin closes. */
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { ARGUMENT_PIECE, deltaAt, noteOf, planIn, RESULT, textOf } from '../task.js'
import * as ENCODERS from './wire.js'

const PATHS = { anthropic: '/messages', chat: '/completions', responses: '/responses', gemini: ':stream' }

let replies = 0
/** When the connection of the latest reply closed, on the clock that all processes of a machine share. */
let closedAt

function* deltasOf({ deltas }) {
  for (let index = 0; index < deltas; index++) yield deltaAt(index)
}

function* argumentOf(plan) {
  const json = JSON.stringify({ note: noteOf(plan) })
  for (let at = 0; at < json.length; at += ARGUMENT_PIECE) yield json.slice(at, at + ARGUMENT_PIECE)
}

/** Each event is an HTTP chunk of its own. Without a pace, they go as fast as the socket takes them. */
function send(response, events, pieces, paceMs) {
  function goOn() {
    while (!response.destroyed) {
      const { done, value } = pieces.next()
      if (done) {
        for (const event of events.closing) response.write(event)
        return response.end()
      }
      const hasRoom = response.write(events.eventOf(value))
      if (paceMs > 0) return setTimeout(goOn, paceMs)
      if (!hasRoom) return response.once('drain', goOn)
    }
  }
  response.writeHead(200, { 'content-type': 'text/event-stream' })
  for (const event of events.opening) response.write(event)
  goOn()
}

async function answer(request, response) {
  if (request.url === '/closed-at') return response.end(String(await closedAt))
  const body = await text(request)
  const plan = planIn(body)
  // A run gets to its end only by sending every earlier result back whole.
  const isCall = body.split(RESULT).length - 1 < plan.rounds
  const [protocol] = Object.entries(PATHS).find(([, path]) => request.url.includes(path))
  const whole = isCall ? JSON.stringify({ note: noteOf(plan) }) : textOf(plan)
  closedAt = new Promise((resolve) => response.once('close', () => resolve(process.hrtime.bigint())))
  const events = ENCODERS[protocol](String(++replies).padStart(24, '0'), isCall, whole)
  send(response, events, isCall ? argumentOf(plan) : deltasOf(plan), plan.paceMs)
}

const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
  answer(request, response).catch((error) => response.writeHead(400).end(error.message))
})
server.listen({ host: '127.0.0.1', port: 0, backlog: 4096 }, () => {
  console.log(`http://127.0.0.1:${server.address().port}`)
})
process.stdin.on('end', () => process.exit()).resume()
