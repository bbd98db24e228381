/** The list of chats, and the one that the address names. */
import type { ChatInfo } from 'it-harness/chat'
import { useCallback, useEffect, useState } from 'react'
import { createRoot } from 'react-dom/client'
import { Chat } from './Chat.tsx'
import type { History } from './types.ts'

async function api<Result>(path: string, method = 'GET'): Promise<Result> {
  const response = await fetch(`/api/chat${path}`, { method })
  if (!response.ok) throw new Error(await response.text())
  return response.json()
}

const newChat = () => (location.hash = crypto.randomUUID())

function App() {
  const [id, setId] = useState(() => location.hash.slice(1) || newChat())
  const [history, setHistory] = useState<History>()
  const [chats, setChats] = useState<ChatInfo[]>([])
  const [problem, setProblem] = useState<Error>()
  // The list is loaded again at each change, so one that fails can stay as it is.
  const listChats = useCallback(
    () => void api<{ chats: ChatInfo[] }>('').then(({ chats }) => setChats(chats), console.warn),
    [],
  )

  useEffect(() => {
    const follow = () => setId(location.hash.slice(1) || newChat())
    addEventListener('hashchange', follow)
    return () => removeEventListener('hashchange', follow)
  }, [])

  useEffect(() => {
    let isCurrent = true
    setHistory(undefined)
    setProblem(undefined)
    void api<History>(`/${id}`).then((loaded) => isCurrent && setHistory(loaded), setProblem)
    return () => void (isCurrent = false)
  }, [id])

  async function remove(chat: string) {
    await api(`/${chat}`, 'DELETE')
    if (chat === id) newChat()
    listChats()
  }

  return (
    <>
      <nav>
        <h1>Fernwood</h1>
        <button onClick={newChat}>New chat</button>
        <ul>
          {chats.map((chat) => (
            <li key={chat.id} aria-current={chat.id === id}>
              <a href={`#${chat.id}`}>{chat.title || 'A file'}</a>
              <button
                className="quiet"
                aria-label={`Delete ${chat.title}`}
                onClick={() => remove(chat.id).catch(setProblem)}
              >
                ×
              </button>
            </li>
          ))}
        </ul>
      </nav>
      {problem ? (
        <p role="alert">{problem.message}</p>
      ) : (
        history && <Chat key={history.id} history={history} onChange={listChats} />
      )}
    </>
  )
}

createRoot(document.getElementById('app')!).render(<App />)
