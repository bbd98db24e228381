import { httpServer, listen, says } from './support.ts'

/** A server behind an authorization server whose refresh tokens work once. */
export async function guarded() {
  const state = { access: '', refresh: '', grants: [] as string[], headers: [] as string[], signIns: 0, asForm: false }
  const { origin } = await listen((request, body, response) => {
    const json = (value: object, status = 200) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(value))
    state.headers.push(...Object.keys(request.headers))
    if (request.url === '/resource') return json({ resource: server.url, authorization_servers: [origin] })
    if (request.url === '/register') return json({ ...JSON.parse(body), client_id: 'registered' }, 201)
    if (request.url !== '/token') {
      const endpoints = { authorization_endpoint: `${origin}/authorize`, token_endpoint: `${origin}/token` }
      const supported = { response_types_supported: ['code'], code_challenge_methods_supported: ['S256'] }
      return json({ issuer: origin, registration_endpoint: `${origin}/register`, ...endpoints, ...supported })
    }
    const form = new URLSearchParams(body)
    const given = form.get('refresh_token')
    if (given && given !== state.refresh) return json({ error: 'invalid_grant', error_description: given }, 400)
    const serial = state.grants.push(form.get('grant_type')!)
    Object.assign(state, { access: `secret-access-${serial}`, refresh: `secret-refresh-${serial}` })
    if (state.asForm) return response.end(`${state.access}=1`)
    return json({ access_token: state.access, refresh_token: state.refresh, token_type: 'Bearer' })
  })
  const server = await httpServer({
    a: () => says('a'),
    echo: ({ request }) => says(request.headers.authorization!),
    fail: ({ request, response }) => void response.writeHead(500).end(request.headers.authorization),
  })
  server.gate = ({ request, response }) =>
    request.headers.authorization !== `Bearer ${state.access}` &&
    response.writeHead(401, { 'www-authenticate': `Bearer resource_metadata="${origin}/resource"` }).end()

  function consent({ searchParams }: URL) {
    state.signIns++
    return `${searchParams.get('redirect_uri')}?code=secret-code&state=${searchParams.get('state')}`
  }
  const signIn = { redirectUrl: `${origin}/back`, authorize: async (url: URL) => consent(url) }
  const expire = () => (state.access = 'expired')
  return { state, server, consent, signIn, expire, config: { s: { url: server.url, headers: { 'x-team': 'one' } } } }
}
