/** Partial matching of regular expressions, for text that is still streaming. */
import { parseRegExpLiteral, type AST } from '@eslint-community/regexpp'

const END = '(?![\\s\\S])'
const ANYTHING = '[\\s\\S]*'

/**
 * Rewrites a pattern so that each of its parts also matches the end of the text: `ab` becomes `(?:a|$)(?:b|$)`.
 * Alternatives are tried in the original order, and the first one that runs out of text succeeds there. So a match that
 * stops before the end of the text is final, and one that reaches the end may change when more text arrives.
 */
export function partialSource(pattern: RegExp): string {
  const isUnicode = /[uv]/.test(pattern.flags)

  /** One character, or nothing for a set that can match several, as `\p{RGI_Emoji}` can. */
  function single(node: AST.Element): string | undefined {
    if (node.type === 'Character') {
      const hex = node.value.toString(16)
      return isUnicode ? `\\u{${hex}}` : `\\u${hex.padStart(4, '0')}`
    }
    if (!node.type.includes('Character')) return
    return pattern.flags.includes('v') && /\\q|\\p\{\w*Emoji/.test(node.raw) ? undefined : node.raw
  }

  /** A `loose` copy captures and asserts nothing. It only finds how far a part might read. */
  function choice({ alternatives }: { alternatives: AST.Alternative[] }, loose: boolean): string {
    return alternatives.map(({ elements }) => elements.map((each) => element(each, loose)).join('')).join('|')
  }

  function element(node: AST.Element, loose: boolean): string {
    const character = single(node)
    if (character) return `(?:${character}|${END})`
    switch (node.type) {
      case 'Group':
      case 'CapturingGroup': {
        const opening = node.raw.slice(0, node.alternatives[0]!.start - node.start)
        return `${loose && node.type === 'CapturingGroup' ? '(?:' : opening}${choice(node, loose)})`
      }
      case 'Quantifier':
        return repeat(node, loose)
      case 'Assertion':
        return `(?:${reach(node)}${END}|${loose ? '' : node.raw})`
      case 'Backreference': {
        if (loose) return `(?:${ANYTHING})`
        const groups = [node.resolved].flat().map((group) => choice(group, true))
        return `(?:${node.raw}|(?:${groups.join('|')})${END})`
      }
      default:
        return `(?:[\\s\\S]{0,${node.raw.length + 32}}${END}|${node.raw})`
    }
  }

  function repeat({ element: body, min, max, greedy }: AST.Quantifier, loose: boolean): string {
    const count = `{${min},${max === Infinity ? '' : max}}${greedy ? '' : '?'}`
    const character = single(body)
    if (!character) return `${element(body, loose)}${count}`
    // Kept as a plain run, which the engine scans far faster than a repeated choice.
    return min === 0 ? `${character}${count}` : `(?:${character}${count}|${character}{0,${min - 1}}${END})`
  }

  /** The text ahead that an assertion may look at. */
  function reach(node: AST.Assertion): string {
    if (node.kind === 'lookahead') return `(?:${choice(node, true)})`
    return node.kind === 'lookbehind' && /\(\?[=!]/.test(node.raw) ? ANYTHING : ''
  }

  return choice(parseRegExpLiteral(pattern).pattern, false)
}
