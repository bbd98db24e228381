/** What other servers add to Chat Completions: Perplexity's sources, OpenRouter's images and Groq's hosted tools. */
import { parseArguments } from '../../../frames/json.ts'
import { splitDataURL } from '../../attachments.ts'
import type { Reply } from '../../reply.ts'

export interface ExtendedChunk {
  citations?: unknown
  search_results?: { url?: string; title?: string; snippet?: string }[] | null
}

export interface ExtendedDelta {
  images?: { image_url?: { url?: string } }[] | null
  executed_tools?: { index?: number; type?: string; arguments?: string; output?: unknown }[] | null
}

export interface ExtensionReader {
  readChunk(chunk: ExtendedChunk): void
  readDelta(delta: ExtendedDelta): void
  end(): void
}

export function readExtensions({ extras }: Reply): ExtensionReader {
  /** Each chunk repeats the list. */
  const listed: ExtendedChunk = {}
  let announced: Set<string> | undefined

  return {
    readChunk({ citations, search_results }) {
      if (Array.isArray(citations)) listed.citations = citations
      if (search_results?.length) listed.search_results = search_results
    },
    readDelta({ images, executed_tools }) {
      if (!images && !executed_tools) return
      for (const { image_url: { url } = {} } of images ?? [])
        if (url) extras.file(splitDataURL(url) ?? { url }, 'image')
      // A tool comes once when it starts, and again with its output.
      for (const { index = 0, type: name = 'tool', arguments: json = '', output } of executed_tools ?? []) {
        const id = `${extras.responseId ?? 'hosted'}_${index}`
        const { input, malformed } = parseArguments(json)
        if (!announced?.has(id)) extras.hostedCall(id, name, malformed ?? input)
        ;(announced ??= new Set()).add(id)
        if (output != null) extras.hostedResult({ id, name, output })
      }
    },
    end() {
      const results = listed.search_results ?? []
      const urls = (listed.citations as unknown[] | undefined) ?? results.map(({ url }) => url)
      for (const url of urls.filter((each) => typeof each === 'string')) {
        const result = results.find((each) => each.url === url)
        extras.cite({ url, title: result?.title, quote: result?.snippet })
      }
    },
  }
}
