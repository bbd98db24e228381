/** Names that a reader cannot tell apart, such as those with the narrow space or the split accents of macOS. */

/** Cyrillic and Greek letters, and the Latin ones that they look like. */
const FOREIGN = 'аеорсухіјѕАВЕКМНОРСТХοΑΒΕΖΗΙΚΜΝΟΡΤΥΧ'
const LATIN = 'aeopcyxijsABEKMHOPCTXoABEZHIKMNOPTYX'

const NOT_ASCII = /[^ -~]/gu

/** Equal for names that look alike. Letter case is a difference that shows. */
export function skeleton(name: string): string {
  return name
    .normalize('NFKD')
    .replace(/\p{Default_Ignorable_Code_Point}/gu, '')
    .replace(/\p{Zs}/gu, ' ')
    .replace(/[\p{Pd}−]/gu, '-')
    .replace(/[‘’‛ʼ′]/g, "'")
    .replace(/[“”„‟]/g, '"')
    .replace(NOT_ASCII, (letter) => LATIN[FOREIGN.indexOf(letter)] ?? letter)
}

/** The name as it is, and with escapes that show what is special about it. */
export function spellOut(path: string): string {
  const escaped = path.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
  return escaped === path ? path : `${path} (in JSON, "${escaped}")`
}
