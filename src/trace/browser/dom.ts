const SECTION_CHARS = 20_000

export function byId<Made extends HTMLElement = HTMLElement>(id: string): Made {
  return document.getElementById(id) as Made
}

/** Strings become text nodes. Nothing in this page parses them as markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag)
  made.append(...children)
  return made
}

export function classed<Made extends HTMLElement>(className: string, made: Made): Made {
  return Object.assign(made, { className })
}

export function tinted<Made extends HTMLElement>(made: Made, colour: string): Made {
  made.style.setProperty('--colour', `var(--${colour})`)
  return made
}

export function button(label: string, onclick: () => void): HTMLButtonElement {
  return Object.assign(element('button', label), { onclick })
}

/** The text, with each match of the search marked. */
export function marked(text: string, search: RegExp | undefined): DocumentFragment {
  const made = new DocumentFragment()
  const pieces = search ? text.split(search) : [text]
  pieces.forEach((piece, at) => made.append(at % 2 === 1 ? element('mark', piece) : piece))
  return made
}

/** A long text comes a part at a time, since laying all of it out would freeze the page. It starts near the match. */
export function long(tag: 'pre' | 'del' | 'ins', text: string, search?: RegExp): HTMLElement {
  const found = search ? text.search(search) : 0
  let from = found < SECTION_CHARS / 2 ? 0 : found - 200
  let to = from
  const earlier = button('Show earlier', () => {
    earlier.after(marked(text.slice(Math.max(0, from - SECTION_CHARS), from), search))
    if ((from -= SECTION_CHARS) <= 0) earlier.remove()
  })
  const more = button('Show more', showMore)
  function showMore(): void {
    more.before(marked(text.slice(to, (to += SECTION_CHARS)), search))
    if (to >= text.length) more.remove()
  }
  const made = element(tag, ...(from > 0 ? [earlier] : []), more)
  showMore()
  return made
}
