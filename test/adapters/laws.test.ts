import { createGoogleGenerativeAI } from '@ai-sdk/google'
import { fromAiSdk, fromGenerate, resolveModel } from 'it-harness/models'
import { assertLaws, checkModel, checkStage } from 'it-harness/testing'
import { suite } from '../support/suite.ts'
import { adapters, allProtocols, replying, sse } from './wire.ts'

const test = suite('adapters keep the laws')

for (const protocol of allProtocols) {
  test(protocol, () => assertLaws(checkModel((connection) => adapters[protocol]({ model: 'm', ...connection }))))
}

test('resolveModel', () => assertLaws(checkModel((connection) => resolveModel('compatible/m', connection))))

test('fromGenerate', () => assertLaws(checkStage(fromGenerate(() => ({ text: 'a', toolCalls: [{ name: 'f' }] })))))

test('fromAiSdk', () => {
  const { fetch } = replying(sse({ candidates: [{ content: { parts: [{ text: 'a' }] }, finishReason: 'STOP' }] }))
  return assertLaws(checkStage(fromAiSdk(createGoogleGenerativeAI({ apiKey: 'k', fetch })('gemini-2.5-flash'))))
})

test.run()
