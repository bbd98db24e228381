// One conversation across two providers. A mock server stands in for both, behind the real adapters.
import { agent } from 'it-harness/harnesses'
import { registerProvider, resolveModel } from 'it-harness/models'
import { mockProvider } from 'it-harness/testing'

const { fetch, requests } = mockProvider({ reasoning: 'Six sevens.', text: '42' }, 'Twice that is 84.')

registerProvider('acme', { protocol: 'chat', baseURL: 'https://api.acme.example/v1', maxTokensField: 'max_tokens' })

const claude = resolveModel('anthropic/claude-sonnet-5-6', { apiKey: 'example', fetch })
const acme = resolveModel('acme/small', { fetch, settings: { maxTokens: 100 } })

const first = await agent({ model: claude }).run('What is 6 × 7?')
const second = await agent({ model: acme }).run(['What is 6 × 7?', ...first.messages, 'And twice that?'])

console.log(first.text)
console.log(second.text)
console.log('Reasoning is stored:', JSON.stringify(first.messages).includes('Six sevens.'))
console.log('It reached acme:', JSON.stringify(requests[1]?.body).includes('Six sevens.'))

// Output:
// 42
// Twice that is 84.
// Reasoning is stored: true
// It reached acme: false
