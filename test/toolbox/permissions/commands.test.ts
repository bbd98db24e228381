import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { judge } from './support.ts'

const test = suite('permissions: commands')

const allowing = judge({ rules: [{ effect: 'allow', command: ['git status', 'ls *', 'npm run test:*', 'test *'] }] })
const denying = judge({ rules: [{ effect: 'deny', command: ['rm -rf', 'git push', 'curl'] }], otherwise: 'allow' })

test('a rule allows its command however it is quoted, and lists of allowed commands', async () => {
  const commands = [
    ['git status', ` "git"  st'atu'\\s # why`, 'git \\\n status\n', 'ls', 'ls -l *.ts "a; b"', 'npm run test:unit'],
    ['git status && ls | ls; ls\nls', `ls '$(text)'`],
  ].flat()
  assert.equal(await allowing.unlike('allow', commands), [])
})

test('it allows nothing more', async () => {
  const commands = [
    ['git status; other', 'git status && other', 'git status | other', 'git status\nother', 'git status & ls'],
    ['ls $(other)', 'ls `other`', 'ls "$(ls)"', 'ls <(ls)', 'ls $HOME', 'ls ${a:-b}', 'ls {a,b}', "ls $'\\x41'"],
    ['git status > file', 'git status 2>&1', '< file ls', 'ls <<< text', 'ls <<EOF\n$(other)\nEOF', '{ ls; } > file'],
    ['PATH=. git status', 'PATH=.; git status', 'ls() { other; }; ls', './git status', 'env git status'],
    ['git status --short', 'git statuses', 'git', 'git stat*', 'l? -l', 'npm run test:unit -- other', 'npm run build'],
    ['ls "open', 'ls )', 'ls \rother', `test -v 'a[$(other)]'`, '', '# nothing', `ls ${'a'.repeat(200_000)}`],
  ].flat()
  assert.equal(await allowing.unlike('ask', commands), [])
})

test('a rule denies its command wherever it stands', async () => {
  const commands = [
    ['rm -rf a', 'rm -fr a', 'rm a -r -v -f', '/bin/rm -rf a', '\\rm -rf a', `r''m "-rf" $a`, 'git -C a push origin'],
    ['A=1 curl', 'env A=1 curl', 'env -i -u B nice -n 5 timeout 3 curl', 'command curl', 'exec curl', 'time curl'],
    ['sudo -u a git push', 'ls | xargs -n1 rm -rf', 'find . -exec rm -rf {} +', `env -S 'git push'`, '! curl'],
    [`sh -c 'ls; curl'`, `bash -lc "sh -c 'git push'"`, `env sh -e -c 'curl a'`, `eval 'git push'`, 'eval git push'],
    [`uv run sh -c 'curl a'`, 'cu\\\nrl', 'case a in a) curl;; esac', 'a=(b $(curl))', '[[ -n $(curl) ]]'],
    ['ls && (curl)', 'echo "$(curl)"', 'echo `curl`', 'cat <(curl)', 'a=$(curl)', 'cat <<EOF\n$(curl)\nEOF'],
    ['echo ${a:-$(curl)}', 'f() { curl; }', 'for a in b; do curl; done', 'if curl; then ls; fi', 'ls > "$(curl)"'],
    [
      `trap 'curl' EXIT`,
      `PAGER='curl a' git log`,
      `export PAGER='curl a'`,
      `env PAGER='curl a' git log`,
      'coproc curl',
    ],
  ].flat()
  assert.equal(await denying.unlike('deny', commands), [])
})

test('where a denied command may be hidden, it asks', async () => {
  const commands = [
    ['$program a', '$(echo cu)rl', 'cur? a', '{cu,}rl', "$'\\x63url'", 'git $verb', 'rm $flags a', 'env $program'],
    ['echo text | sh', 'bash script.sh', 'sh -c "$line"', 'sh <<< text', '. ./script', 'eval "$line"', 'ls "open'],
    ['rm -Rf a', 'rm --recursive --force a', `git rebase -x 'curl a'`],
    ['echo push | xargs git', 'find . -exec {} +', 'uv run curl', 'echo $((a))', 'echo ${a@P}', 'PAGER=$a git log'],
    [`${'$('.repeat(5000)}ls${')'.repeat(5000)}`, `a=${'a='.repeat(20)}curl`],
  ].flat()
  assert.equal(await denying.unlike('ask', commands), [])
})

test('it leaves other commands alone', async () => {
  const commands = [
    ['rm a', 'rm -r a', 'git pull', 'git commit -m "do not push"', 'echo curl', 'ls $HOME *.ts > file 2>&1'],
    [`sh -c 'ls -l'`, 'CI=1 timeout 5 npm test', 'find . -name "*.ts"', "cat > a <<'EOF'\n$(curl)\nEOF", 'export A=1'],
  ].flat()
  assert.equal(await denying.unlike('allow', commands), [])
})

test('the first rule that applies decides each command, and the strictest answer holds', async () => {
  const { unlike } = judge({
    rules: [
      { effect: 'allow', command: 'git push --dry-run' },
      { effect: 'deny', command: 'git push' },
      { effect: 'ask', command: 'git commit' },
      { effect: 'allow', command: 'git *' },
    ],
  })
  assert.equal(await unlike('allow', ['git push --dry-run; git log']), [])
  assert.equal(await unlike('ask', ['git log; git commit -m a']), [])
  assert.equal(await unlike('deny', ['git commit; git push', 'git push --dry-run > file']), [])
})

test('an option that is denied is asked about in its other spellings', async () => {
  const { unlike } = judge({ rules: [{ effect: 'deny', command: 'git push --force' }], otherwise: 'allow' })
  assert.equal(await unlike('ask', ['git push -f', 'git push -uf origin', 'git push --forc']), [])
  assert.equal(await unlike('allow', ['git push -u origin', 'git push --follow-tags']), [])
})

test('a rule for `find` allows searches, and no command that it would run', async () => {
  const { unlike } = judge({ rules: [{ effect: 'allow', command: 'find *' }] })
  assert.equal(await unlike('allow', ['find . -name "*.ts"']), [])
  assert.equal(await unlike('ask', ['find . -exec other \\;', 'find . -okdir other \\;']), [])
})

test.run()
