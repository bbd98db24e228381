/** The line on which a person types. It stays below the output, and is drawn only while it is wanted. */
import { createInterface, emitKeypressEvents, moveCursor, type Key } from 'node:readline'
import { PassThrough } from 'node:stream'
import { createPastes, MARK_PASTES, STOP_MARKING_PASTES } from './pastes.ts'
import { printDirectly, printThrough, type Printer } from './terminal.ts'

export interface LineEvents {
  onLine(line: string): void
  onInterrupt(): void
  onClose(): void
}

export interface LineInput {
  /** Shows a prompt until the next line is entered. */
  prompt(text: string): void
  /** Takes away the prompt and what has been typed, until the function that this returns is called. */
  setAside(): () => void
  close(): void
}

export const PROMPT = '> '

export function openLineEditor({ onLine, onInterrupt, onClose }: LineEvents): LineInput {
  const { stdin, stderr: screen } = process
  /** The last line of output, while it has no line break. It is drawn as part of the prompt, and so can go on growing. */
  let unfinished = ''
  let wanted: string | undefined
  let isShown = false
  let isClosed = false

  // Keys reach readline through `onKey`. It still sets the terminal's mode, also around a Ctrl-Z.
  function setRawMode(isRaw: boolean): void {
    stdin.setRawMode(isRaw)
    screen.write(isRaw ? MARK_PASTES : STOP_MARKING_PASTES)
  }
  screen.on('resize', show) // Before readline's own listener, which draws over the cursor's row.
  const input = Object.assign(new PassThrough(), { setRawMode })
  const editor = createInterface({ input, output: screen, terminal: true, prompt: '' })
  const pastes = createPastes((text) => type(() => editor.write(text)))

  function draw(prompt: string, line = editor.line, cursor = editor.cursor): void {
    Object.assign(editor, { line, cursor }).setPrompt(prompt)
    editor.prompt(true)
  }

  /** Where the cursor would be after this text, as readline measures it. */
  function endOf(text: string): { rows: number; cols: number } {
    editor.setPrompt(text)
    return editor.getCursorPos()
  }

  function show(): void {
    if (isShown) return
    isShown = true
    const { rows, cols } = endOf(unfinished)
    // A terminal keeps the cursor on a row that has just been filled.
    moveCursor(screen, 0, -(rows > 0 && cols === 0 ? rows - 1 : rows))
    redraw('')
  }

  /** Writes whole lines above the prompt. */
  function redraw(lines: string): void {
    const { line, cursor } = editor
    draw('', '', 0)
    screen.write(lines)
    // What has scrolled off the screen could not be drawn again, so a very long line is broken here.
    if (endOf(unfinished).rows > (screen.rows || Infinity) / 2) {
      screen.write(`${unfinished}\n`)
      unfinished = ''
    }
    draw(`${unfinished && `${unfinished}\n`}${wanted ?? PROMPT}`, line, cursor)
  }

  function hide(): void {
    if (!isShown) return
    isShown = false
    draw('', '', 0)
    screen.write(unfinished)
  }

  function hideIfIdle(): void {
    if (!isClosed && wanted === undefined && editor.line === '') hide()
  }

  const print: Printer = async (stream, given) => {
    if (!stream.isTTY) return printDirectly(stream, given)
    const text = stream === screen && unfinished !== '' ? `\n${given}` : given
    const all = unfinished + text
    const end = text.includes('\n') ? all.lastIndexOf('\n') + 1 : 0
    if (isShown) {
      unfinished = all.slice(end)
      redraw(all.slice(0, end))
      return true
    }
    unfinished = all.slice(end)
    return printDirectly(stream, text)
  }

  function type(change: () => void): void {
    show()
    change()
    hideIfIdle()
  }

  function onKey(text: string | undefined, key: Key): void {
    if (pastes.take(key)) return
    if (key.ctrl && key.name === 'c') return interrupt()
    type(() => {
      // What is entered goes above the unfinished line, which stays whole.
      if (key.name === 'return' || key.name === 'enter') draw(wanted ?? PROMPT)
      input.emit('keypress', text, key)
      if (isShown && !isClosed && editor.getPrompt() === (wanted ?? PROMPT) && unfinished !== '') redraw('')
    })
  }

  /** At an idle prompt, Ctrl-C first clears what has been typed. */
  function interrupt(): void {
    if (wanted === PROMPT && editor.line !== '') draw(editor.getPrompt(), '', 0)
    else onInterrupt()
  }

  editor.on('line', (line) => {
    wanted = undefined
    hide()
    onLine(pastes.expand(line))
  })
  editor.on('SIGCONT', () => editor.resume())
  editor.on('close', () => {
    isClosed = true
    if (isShown) screen.write('\n')
    stdin.off('keypress', onKey).off('end', close).pause()
    screen.off('resize', show).off('resize', hideIfIdle)
    process.off('exit', close)
    printThrough(printDirectly)
    onClose()
  })

  function close(): void {
    if (isClosed) return
    hide()
    editor.close()
  }

  printThrough(print)
  emitKeypressEvents(stdin)
  stdin.on('keypress', onKey).on('end', close).resume()
  screen.on('resize', hideIfIdle)
  process.on('exit', close)

  return {
    prompt(text) {
      if (isClosed) return
      wanted = text
      if (isShown) redraw('')
      else show()
    },
    setAside() {
      const [before, { line, cursor }] = [wanted, editor]
      wanted = undefined
      if (!isClosed) hide()
      return () => {
        if (isClosed) return
        wanted = before
        show()
        Object.assign(editor, { line, cursor })
        redraw('')
        hideIfIdle()
      }
    },
    close,
  }
}
