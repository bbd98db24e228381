import { answer, delegate, event, loop, textOf, type Message, type Result, type Stage } from 'it-harness'
import { answerWith, assertCounts, assertStages, inherited } from './common.ts'

export interface RefineOptions {
  /** Writes the first draft, and the later ones unless there is a `revise`. */
  draft: Stage
  /** Replies APPROVED, or says what to change. */
  judge: Stage
  revise?: Stage
  /** The most drafts, the first included: 3 by default. */
  maxRounds?: number
}

const VERDICT = 'If the draft does the task well, reply with the one word APPROVED. Otherwise say what to change.'

/** Drafts, judges and revises. At the cap it gives the last draft, with the reason `'max_iterations'`. */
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
      const verdict = yield* delegate('judge', judge, [...settings, review], run)
      if (verdict.reason !== 'end') return yield* answerWith({ ...verdict, text: written.text }, run)

      const approved = /^\W*approved\W*$/i.test(verdict.text.trim().split('\n', 1)[0]!)
      yield event('progress', { round, approved })
      if (approved) return yield* answerWith(written, run)
      if (round >= maxRounds)
        return yield* answerWith({ ...written, reason: 'max_iterations', detail: verdict.text }, run)
      conversation.push(...written.messages, `Revise your answer. A reviewer says:\n${verdict.text}`)
    }
  })
  return loop(rounds) // The loop answers steering.
}
