import { convertFileListToFileUIParts, type FileUIPart } from 'ai'
import { useState, type SyntheticEvent } from 'react'

interface Props {
  onSend(message: { text: string; files: FileUIPart[] }): unknown
  isBusy: boolean
  /** Present while there is a run to stop. */
  onStop?(): unknown
}

export function Composer({ onSend, isBusy, onStop }: Props) {
  const [text, setText] = useState('')
  const [files, setFiles] = useState<FileUIPart[]>([])
  const isEmpty = text.trim() === '' && files.length === 0

  function send(event: SyntheticEvent) {
    event.preventDefault()
    if (isEmpty || isBusy) return
    onSend({ text, files })
    setText('')
    setFiles([])
  }

  async function attach(input: HTMLInputElement) {
    setFiles(await convertFileListToFileUIParts(input.files ?? undefined))
    input.value = ''
  }

  return (
    <form className="composer" onSubmit={send}>
      <label className="attach">
        {files[0]?.filename ?? 'Attach'}
        <input type="file" accept="image/*,application/pdf" onChange={({ target }) => attach(target)} />
      </label>
      <textarea
        aria-label="Message"
        placeholder="Write a message"
        rows={1}
        autoFocus
        value={text}
        onChange={({ target }) => setText(target.value)}
        onKeyDown={(event) => event.key === 'Enter' && !event.shiftKey && !event.nativeEvent.isComposing && send(event)}
      />
      {isBusy ? (
        <button key="stop" type="button" disabled={!onStop} onClick={onStop}>
          Stop
        </button>
      ) : (
        <button key="send" className="primary" disabled={isEmpty}>
          Send
        </button>
      )}
    </form>
  )
}
