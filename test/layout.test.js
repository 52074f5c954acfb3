import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { faults } from './sabotage/faults.js'

const root = fileURLToPath(new URL('..', import.meta.url))
const src = join(root, 'src')
const sources = readdirSync(src, { recursive: true })
  .filter((file) => file.endsWith('.ts'))
  .map((file) => ({ file, text: readFileSync(join(src, file), 'utf8') }))
const folderOf = (file) => file.split('/')[0].replace(/\.[jt]s$/, '')

t.test('no folders import each other, even by way of a third', async (t) => {
  const imports = new Map(sources.map(({ file }) => [folderOf(file), new Set()]))
  for (const { file, text } of sources) {
    for (const [, path] of text.matchAll(/(?:from |import\()'(\.[^']+)'/g)) {
      const other = folderOf(relative(src, join(src, dirname(file), path)))
      if (other !== folderOf(file)) imports.get(folderOf(file)).add(other)
    }
  }
  t.same([...imports.get('herd')], [], 'herd knows nothing of HTTP')
  for (let round = imports.size; round > 0; round--)
    for (const [folder, others] of imports)
      if (![...others].some((other) => imports.has(other))) imports.delete(folder)
  t.same([...imports.keys()], [])
})

t.test("Node's private parts are used in one file", async (t) => {
  const users = sources.filter(({ text }) =>
    /_handle\b|onconnection|internalMessage|process\.binding/.test(text),
  )
  t.same(
    users.map(({ file }) => file),
    ['node-internals.ts'],
  )
})

t.test('no process starts with a large package that it has no use for', async (t) => {
  const packagesOf = (...programs) => {
    const files = new Set(programs.map((program) => join(root, 'dist', program)))
    const packages = new Set()
    for (const file of files)
      for (const [, name] of readFileSync(file, 'utf8').matchAll(/^(?:import|export) .* from '(.+)';$/gm))
        if (name[0] === '.') files.add(join(dirname(file), name))
        else packages.add(name)
    return ['fastify', 'undici', 'zod', 'yaml', 'mime-types', 'ioredis'].filter((name) => packages.has(name))
  }
  t.same(packagesOf('cli/main.js', 'cli/serve.js', 'runtime/herdgate.js'), [])
  t.same(packagesOf('runtime/worker.js'), ['fastify'])
})

t.test('each sabotage entry still matches one place in the build, and names a test', async (t) => {
  for (const [name, file, text, , test] of faults) {
    t.equal(readFileSync(join(root, 'dist', file), 'utf8').split(text).length - 1, 1, name)
    t.doesNotThrow(() => readFileSync(join(root, 'test', `${test}.test.js`)), test)
  }
})
