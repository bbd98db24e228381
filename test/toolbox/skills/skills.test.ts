import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { systemBlocks } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'
import { loadSkills } from 'it-harness/tools'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { caller, rejection, scratch } from '../../tools/support/helpers.ts'

const test = suite('skills')

const skill = (name: string, description = `About ${name}.`) =>
  `---\nname: ${name}\ndescription: ${description}\n---\n\nBody of ${name}.\n\n---\nMore.\n`

async function load(files: Record<string, string | Uint8Array>, preload?: string[]) {
  const warnings: string[] = []
  const root = scratch(files)
  return { root, warnings, ...(await loadSkills(root, { preload, onWarning: (each) => warnings.push(each) })) }
}

test('the prompt has each name and description, and only the preloaded bodies', async () => {
  const skills = await load({ 'pdf/SKILL.md': skill('pdf'), 'git/SKILL.md': skill('git'), 'README.md': '' }, ['git'])
  const model = scripted('Hi.')
  await agent({ model, extensions: [skills] }).run('Hi.')
  const prompt = systemBlocks(model.requests[0]!.params.system)[0]!.text
  assert.match(prompt, /- git: About git\.\n- pdf: About pdf\.[^]*Body of git/)
  assert.not.match(prompt, 'Body of pdf')
  assert.equal(skills.warnings, [])
  assert.match(await rejection(load({ 'pdf/SKILL.md': skill('pdf') }, ['pfd'])), /no skill pfd.*pdf/)
})

test("the tool gives a body or a bundled file, and nothing outside the skill's folder", async () => {
  const skills = await load({ 'pdf/SKILL.md': skill('pdf'), 'pdf/refs/_a.md': 'Notes', 'pdf/.env': 'x', secret: 'x' })
  symlinkSync('../secret', join(skills.root, 'pdf/link'))
  const { ok, fails } = caller({ extensions: [skills] })
  assert.match(await ok('load_skill', { name: 'pdf' }), /^Body of pdf\.\n\n---\nMore\.\n\n.*:\nrefs\/_a\.md$/)
  assert.is(await ok('load_skill', { name: 'pdf', file: 'refs/_a.md' }), 'Notes')
  for (const file of ['../secret', 'link', '.env', join(skills.root, 'secret')])
    await fails('load_skill', { name: 'pdf', file })
  assert.match(await fails('load_skill', { name: 'other' }), 'pdf')
})

test('files as people save them load the same', async () => {
  const forms = [
    'Use when: a PDF',
    '>\n  Use when:\n  a PDF',
    '|\n  Use when:\n  a PDF',
    '"Use when:\n  a PDF"',
    'Use when: a\n  PDF',
  ]
  const clean = await load({ 'pdf/SKILL.md': skill('pdf', "'Use when: a PDF'") }, ['pdf'])
  for (const form of forms.map((each) => skill('pdf', each))) {
    for (const source of [form, `\uFEFF${form.replaceAll('\n', '\r\n')}`, `\n${form.replace('---', '--- ')}`]) {
      const { system, warnings } = await load({ 'pdf/SKILL.md': source }, ['pdf'])
      assert.equal([system, warnings], [clean.system, []])
    }
  }
})

test('a field that is not used cannot cost a skill', async () => {
  const fields = [
    'hint: [a] [b]',
    'hint: "open',
    'globs: *.ts',
    'author: @someone',
    'tags: a\ntags: b',
    'metadata:\n\tname: other\n  description: other',
    'tools:\n- a: b: c',
    'a stray line',
  ]
  const [name, description] = ['name: pdf', 'description: >\n  Use when:\n  a "PDF"']
  const orders = fields.flatMap((field) => [
    [field, name, description],
    [name, field, description],
    [name, description, field],
  ])
  for (const lines of orders) {
    const { skills, warnings } = await load({ 'pdf/SKILL.md': ['---', ...lines, '---'].join('\n') })
    assert.equal([skills[0]?.name, skills[0]?.description, warnings], ['pdf', 'Use when: a "PDF"', []], lines.join())
  }
})

test('a description that is prose and not YAML is taken as written', async () => {
  for (const prose of ['`pdf` files', '"Merge" or "split" a file', '[beta] Reads: files', '*Any* file']) {
    assert.is((await load({ 'pdf/SKILL.md': skill('pdf', prose) })).skills[0]?.description, prose)
  }
})

test('a broken skill is named with the cause, and costs only itself', async () => {
  const broken: [string | Uint8Array, string][] = [
    ['# Title', 'does not start with front matter'],
    ['---\nname: bad', 'no closing'],
    ['---\n---', 'no name'],
    ['---\nname: bad\n---', 'no description'],
    [skill('bad', '[a, b]'), 'must be text'],
    [skill('bad', '"open'), 'not YAML'],
    [skill('../bad', 'x'), 'its name'],
    [skill('a'), 'has the name a already'],
    [Buffer.from(skill('bad'), 'utf16le'), 'not UTF-8'],
  ]
  for (const [source, cause] of broken) {
    const { skills, warnings, root } = await load({ 'a/SKILL.md': skill('a'), 'bad/SKILL.md': source })
    assert.equal([skills.map(({ name }) => name), warnings.length], [['a'], 1])
    assert.match(warnings[0]!, `${join(root, 'bad')} was skipped`)
    assert.match(warnings[0]!, cause)
  }
})

test('a small departure from the specification is a warning', async () => {
  const { skills, warnings } = await load({ 'SKILL.md': skill('My_Skill', 'x'.repeat(1025)) })
  assert.equal([skills.length, warnings.length], [1, 3])
})

test('a folder with no skills adds nothing, and a missing one is an error', async () => {
  const { tools, system, warnings, root } = await load({})
  assert.equal([tools, system, warnings.length], [[], undefined, 1])
  assert.match(await rejection(loadSkills(join(root, 'missing'))), 'cannot be read')
})

test.run()
