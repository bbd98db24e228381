import { answer, delegate, event, loop, textOf, type Message, type Result, type Stage } from 'it-harness'
import { answerWith, assertCounts, assertStages, inherited } from './common.ts'

export interface RefineOptions {
  /** Writes the first draft, and the later ones unless there is a `revise`. */
  draft: Stage
  /** Replies APPROVED, or says what to change. */
  judge: Stage
  /** Rewrites a draft that the judge rejected: `draft` by default. */
  revise?: Stage
  /** The most drafts, the first included: 3 by default. */
  maxRounds?: number
}

const VERDICT = 'If the draft does the task well, reply with the one word APPROVED. Otherwise say what to change.'

/**
 * Drafts, judges and revises. At the cap it gives the last draft, with the reason `'max_iterations'`.
 *
 * @example
 * const writer = refine({ draft: agent({ model }), judge: agent({ model, system: 'You are a strict editor.' }) })
 * const { text } = await start(writer, 'Write a haiku about rain.')
 */
export function refine({ draft, judge, revise = draft, maxRounds = 3 }: RefineOptions): Stage {
  assertStages({ draft, judge, revise }, 'refine')
  assertCounts({ maxRounds }, 1, 'refine')

  const rounds = answer(async function* ({ messages, params }, run) {
    const settings = inherited(params)
    const task = messages
      .filter(({ role }) => role === 'user')
      .map(textOf)
      .join('\n\n')
    const conversation: (Message | string)[] = [...messages]

    for (let round = 1; ; round++) {
      const written: Result = yield* delegate(
        'draft',
        round === 1 ? draft : revise,
        [...settings, ...conversation],
        run,
      )
      if (written.reason !== 'end') return yield* answerWith(written, run)

      const review = `Task:\n${task}\n\nDraft:\n${written.text}\n\n${VERDICT}`
      const verdict = yield* delegate('judge', judge, [...inherited({ ...params, systemSuffix: '' }), review], run)
      if (verdict.reason !== 'end') return yield* answerWith({ ...verdict, text: written.text }, run)

      const approved = approves(verdict.text)
      yield event('progress', { round, approved })
      if (approved) return yield* answerWith(written, run)
      if (round >= maxRounds)
        return yield* answerWith({ ...written, reason: 'max_iterations', detail: verdict.text }, run)
      conversation.push(...written.messages, `Revise your answer. A reviewer says:\n${verdict.text}`)
    }
  })
  return loop(rounds) // The loop answers steering.
}

/** The word must stand alone as the first or last sentence, so "Approved, but..." and "Not approved" ask for more. */
function approves(verdict: string): boolean {
  const sentences = verdict.split(/[.!\n]/).filter((each) => /\p{L}/u.test(each))
  return [sentences[0], sentences.at(-1)].some((each) => /^\P{L}*approved\P{L}*$/iu.test(each ?? ''))
}
