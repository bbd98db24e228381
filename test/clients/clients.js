/** Real clients at their defaults. Each takes the server's URL, a key and a model's name. */
import { createAnthropic } from '@ai-sdk/anthropic'
import { createOpenAI } from '@ai-sdk/openai'
import Anthropic from '@anthropic-ai/sdk'
import { betaZodTool } from '@anthropic-ai/sdk/helpers/beta/zod'
import { ChatAnthropic } from '@langchain/anthropic'
import { ContextOverflowError } from '@langchain/core/errors'
import { ChatOpenAI } from '@langchain/openai'
import { Agent, OpenAIProvider, Runner, setTracingDisabled, tool as agentTool } from '@openai/agents'
import { generateText, Output, stepCountIs, streamText, tool } from 'ai'
import OpenAI from 'openai'
import { z } from 'zod'

export { default as express } from 'express'
export { default as fastify } from 'fastify'

setTracingDisabled(true)
for (const name of Object.keys(process.env)) if (/^LANG(SMITH|CHAIN)_/.test(name)) delete process.env[name]
globalThis.AI_SDK_LOG_WARNINGS = false

const prompt = 'Hello'
const messages = [{ role: 'user', content: prompt }]
const city = z.object({ city: z.string() })
const weather = { name: 'weather', description: 'The weather in a city', execute: (input) => `-3 in ${input.city}` }

async function joined(items, textOf) {
  let text = ''
  for await (const item of await items) text += textOf(item) ?? ''
  return text
}

function openaiSdk(isChat) {
  return ({ url, apiKey, model }) => {
    const client = new OpenAI({ baseURL: `${url}/v1`, apiKey })
    const { chat, responses } = client
    return isChat
      ? {
          json: async () => (await chat.completions.create({ model, messages })).choices[0].message.content,
          stream: () => chat.completions.stream({ model, messages }).finalContent(),
        }
      : {
          json: async () => (await responses.create({ model, input: prompt })).output_text,
          stream: async () => (await responses.stream({ model, input: prompt }).finalResponse()).output_text,
        }
  }
}

function anthropicSdk({ url, apiKey, model }) {
  const client = new Anthropic({ baseURL: url, apiKey })
  const body = { model, max_tokens: 1024, messages }
  return {
    json: async () => (await client.messages.create(body)).content[0].text,
    stream: () => client.messages.stream(body).finalText(),
  }
}

/** After the first request it sends only what is new, as a thread. */
function anthropicToolRunner({ url, apiKey, model }) {
  const { beta } = new Anthropic({ baseURL: url, apiKey })
  const tools = [betaZodTool({ ...weather, inputSchema: city, run: weather.execute })]
  const run = async (stream) =>
    (await beta.messages.toolRunner({ model, max_tokens: 1024, messages, tools, stream })).content[0].text
  return { runsTools: true, json: () => run(false), stream: () => run(true) }
}

function aiSdk(modelOf) {
  return ({ url, apiKey, model: name }) => {
    const model = modelOf({ baseURL: `${url}/v1`, apiKey }, name)
    const tools = { weather: tool({ ...weather, inputSchema: city }) }
    const options = { model, prompt, tools, stopWhen: stepCountIs(3) }
    return {
      runsTools: true,
      json: async () => (await generateText(options)).text,
      async stream() {
        const result = streamText({ ...options, onError() {} })
        for await (const part of result.fullStream) if (part.type === 'error') throw part.error
        return result.text
      },
      structured: async () => (await generateText({ model, prompt, output: Output.object({ schema: city }) })).output,
    }
  }
}

function agentsSdk({ url, apiKey, model }) {
  const runner = new Runner({ modelProvider: new OpenAIProvider({ baseURL: `${url}/v1`, apiKey }) })
  const agent = new Agent({ name: 'Client', model, tools: [agentTool({ ...weather, parameters: city })] })
  return {
    runsTools: true,
    json: async () => (await runner.run(agent, prompt)).finalOutput,
    async stream() {
      const result = await runner.run(agent, prompt, { stream: true })
      await joined(result, () => '')
      await result.completed
      return result.finalOutput
    },
    structured: async () =>
      (await runner.run(new Agent({ name: 'Client', model, outputType: city }), prompt)).finalOutput,
  }
}

function langChain(modelOf) {
  return (target) => {
    const model = modelOf(target)
    return {
      json: async () => (await model.invoke(prompt)).text,
      stream: () => joined(model.stream(prompt), (chunk) => chunk.text),
      structured: () => model.withStructuredOutput(city).invoke(prompt),
      isOverflow: (thrown) => ContextOverflowError.isInstance(thrown),
    }
  }
}

const chatOpenAI = (useResponsesApi) => (target) =>
  new ChatOpenAI({
    model: target.model,
    apiKey: target.apiKey,
    useResponsesApi,
    configuration: { baseURL: `${target.url}/v1` },
  })

export const clients = {
  'openai, Chat': openaiSdk(true),
  'openai, Responses': openaiSdk(false),
  '@anthropic-ai/sdk': anthropicSdk,
  '@anthropic-ai/sdk, tool runner': anthropicToolRunner,
  'ai, Chat': aiSdk((options, name) => createOpenAI(options).chat(name)),
  'ai, Responses': aiSdk((options, name) => createOpenAI(options)(name)),
  'ai, Messages': aiSdk((options, name) => createAnthropic(options)(name)),
  '@openai/agents': agentsSdk,
  'LangChain, Chat': langChain(chatOpenAI(false)),
  'LangChain, Responses': langChain(chatOpenAI(true)),
  'LangChain, Messages': langChain(
    ({ url, apiKey, model }) => new ChatAnthropic({ model, apiKey, anthropicApiUrl: url }),
  ),
}
