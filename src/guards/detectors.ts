/** A pattern, or a function that gives the values it finds in a text. */
export type Detector = RegExp | ((text: string) => readonly string[] | Promise<readonly string[]>)

/** Latin letters only before the @, or the words before an address would join it in scripts that have no spaces. */
const EMAIL =
  /(?<![A-Za-z\d])[\p{sc=Latin}\d_][\p{sc=Latin}\d_.%+'-]{0,63}@(?:[\p{L}\d-]{1,63}\.){1,8}(?:[A-Za-z]{2,24}|\p{L}{2,24})/u

/** International, North American, and national with a leading zero. Digits with no plus or separator could be anything. */
const PHONE = new RegExp(
  [
    /(?<![\w+])\+[1-9](?:[ .()-]{0,2}\d){7,14}(?!\d)/,
    /(?<!\d[.-]?)(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}(?![.-]?\d)/,
    /(?<!\w|\d[.:-])(?:\(0\d{1,4}\) ?|0\d{1,4}[ -])(?:\d{3,4}[ -]?\d{3,4}|\d\d(?: \d\d){3})(?![.-]?\d)/,
  ]
    .map(({ source }) => source)
    .join('|'),
)

/** A lookahead, so that a number which fails the check does not hide a card that overlaps it. */
const CARD = /(?<!\d|\d\.)(?=([2-6]\d{3}(?:\d{9,15}|(?:[ -]\d{4}){3}|[ -]\d{6}[ -]\d{4,5}))(?!\d))/g

function passesLuhn(number: string): boolean {
  const digits = Array.from(number.replace(/\D/g, ''), Number).reverse()
  const sum = digits.reduce((total, digit, at) => total + (at % 2 === 0 ? digit : digit * 2 - (digit > 4 ? 9 : 0)), 0)
  return sum % 10 === 0
}

/** What `mask` looks for by default. Spread it to add your own. */
export const personalData: Readonly<Record<'email' | 'phone' | 'card', Detector>> = Object.freeze({
  email: EMAIL,
  phone: PHONE,
  card: (text: string) => Array.from(text.matchAll(CARD), (match) => match[1]!).filter(passesLuhn),
})
