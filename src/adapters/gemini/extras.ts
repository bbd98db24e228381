/** Gemini's grounding, hosted tools, files and log probabilities. */
import type { Candidate, GeminiPart, Grounding, Segment } from '../../wire/gemini.ts'
import type { Place } from '../extras.ts'
import { withValues } from '../fields.ts'
import type { Opaque, Reply } from '../reply.ts'

export interface ExtrasReader {
  /** Shows a part that is neither text nor a call, and gives what is to be kept of it. */
  readPart(part: GeminiPart): Opaque
  readCandidate(candidate: Candidate): void
  /** Grounding may come in pieces, so it is shown once the reply is whole. */
  end(): void
}

export function readExtras({ extras }: Reply): ExtrasReader {
  const grounding: Grounding = {}
  /** The names of the hosted tools that have been shown. */
  const shown = new Set<string>()
  let count = 0
  let latestId = ''

  /** Older models give no ids, and a result then belongs to the call before it. */
  function call(id: string | undefined, name: string, input: unknown): string {
    shown.add(name)
    extras.hostedCall((latestId = id ?? `${extras.responseId ?? 'hosted'}_${++count}`), name, input)
    return latestId
  }

  function readPart(part: GeminiPart): Opaque {
    const { inlineData, fileData, ...rest } = part
    if (inlineData ?? fileData) {
      const mediaType = (inlineData ?? fileData)!.mimeType
      return { geminiPart: rest, file: extras.file({ mediaType, data: inlineData?.data, fileId: fileData?.fileUri }) }
    }
    const { executableCode, codeExecutionResult: ran, toolCall, toolResponse: found } = part
    if (executableCode) {
      const { id, ...input } = executableCode
      call(id, 'code_execution', input)
    } else if (ran) {
      const isError = ran.outcome !== 'OUTCOME_OK'
      extras.hostedResult({ id: ran.id ?? latestId, name: 'code_execution', output: ran.output ?? '', isError })
    } else if (toolCall) call(toolCall.id, nameOf(toolCall.toolType), toolCall.args)
    else if (found)
      extras.hostedResult({ id: found.id ?? latestId, name: nameOf(found.toolType), output: found.response })
    return { geminiPart: part }
  }

  function readCandidate({ groundingMetadata, urlContextMetadata, citationMetadata, logprobsResult }: Candidate): void {
    if (groundingMetadata) {
      grounding.groundingChunks = extend(grounding.groundingChunks, groundingMetadata.groundingChunks)
      grounding.groundingSupports = extend(grounding.groundingSupports, groundingMetadata.groundingSupports)
      grounding.webSearchQueries = extend(grounding.webSearchQueries, groundingMetadata.webSearchQueries)
      grounding.searchEntryPoint = groundingMetadata.searchEntryPoint ?? grounding.searchEntryPoint
    }
    const pages = urlContextMetadata?.urlMetadata
    if (pages?.length && !shown.has('url_context')) {
      const id = call(undefined, 'url_context', { urls: pages.flatMap(({ retrievedUrl }) => retrievedUrl ?? []) })
      extras.hostedResult({ id, name: 'url_context', output: pages })
    }
    for (const { uri, title, ...segment } of citationMetadata?.citationSources ?? citationMetadata?.citations ?? []) {
      if (uri ?? title) extras.cite({ url: uri, title }, placeOf(segment))
    }
    for (const [at, chosen] of logprobsResult?.chosenCandidates?.entries() ?? []) {
      const top = logprobsResult!.topCandidates?.[at]?.candidates?.map(toLogprob)
      ;(extras.logprobs ??= []).push({ ...toLogprob(chosen), ...(top?.length && { top }) })
    }
  }

  function end(): void {
    const { groundingChunks = [], groundingSupports = [], webSearchQueries: queries, searchEntryPoint } = grounding
    const sources = groundingChunks.map((chunk) => {
      const { uri, title, text } = Object.values(chunk)[0] ?? {}
      return withValues({ url: uri, title, quote: text })
    })
    if (queries?.length && !shown.has('web_search')) {
      const id = call(undefined, 'web_search', { queries })
      extras.hostedResult({ id, name: 'web_search', output: withValues({ sources, searchEntryPoint }) })
    }
    const uncited = new Set(sources)
    for (const { segment = {}, groundingChunkIndices = [] } of groundingSupports) {
      for (const source of groundingChunkIndices.flatMap((index) => sources[index] ?? [])) {
        uncited.delete(source)
        extras.cite(source, placeOf(segment))
      }
    }
    for (const source of uncited) extras.cite(source)
  }

  return { readPart, readCandidate, end }
}

/** A later chunk may repeat the list so far, or only add to it. */
function extend<Item>(list: Item[] = [], more: Item[] = []): Item[] {
  return JSON.stringify(more.slice(0, list.length)) === JSON.stringify(list) ? more : [...list, ...more]
}

function nameOf(toolType = 'tool'): string {
  return toolType === 'GOOGLE_SEARCH_WEB' ? 'web_search' : toolType.toLowerCase()
}

function placeOf({ startIndex, endIndex, text }: Segment): Place {
  return { base: 0, start: startIndex, end: endIndex, unit: 'bytes', words: text }
}

function toLogprob({ token = '', logProbability = 0 }): { token: string; logprob: number } {
  return { token, logprob: logProbability }
}
