// The ratchet: exactly the tests that docs/conformance.md lists may fail.
import { readFileSync } from 'node:fs'
import t from 'tap'
import { spawnProxy } from '../support/process.js'
import { failureOf, runSuite, suiteOrigin, suiteTests } from './suite.js'

const manual = readFileSync(new URL('../../docs/conformance.md', import.meta.url), 'utf8')
const failsOnPurpose = ({ id }) => manual.includes(`\`${id}\``)

// A check has no right answer, so only those that other tests depend on are run.
const graded = suiteTests.filter(({ kind }) => kind !== 'check')
const needed = new Set(suiteTests.flatMap((test) => test.depends_on ?? []))
const tests = suiteTests.filter(({ id, kind }) => kind !== 'check' || needed.has(id))

const proxy = await spawnProxy(t, { origin: await suiteOrigin(t) })
await runSuite(proxy.url, tests)
// The suite uses real lifetimes of a second or two, which a busy machine can overrun.
const surprises = tests.filter((test) => failureOf(test.id) && !failsOnPurpose(test))
for (const { id } of surprises) t.comment(`running ${id} again: ${failureOf(id)}`)
await runSuite(proxy.url, surprises)

for (const test of graded) {
  if (failsOnPurpose(test)) t.ok(failureOf(test.id), `${test.id} fails, as the manual says`)
  else t.equal(failureOf(test.id), undefined, test.id)
}

for (const kind of ['required', 'optimal']) {
  const all = graded.filter((test) => test.kind === kind)
  const score = `${all.filter(({ id }) => !failureOf(id)).length} of ${all.length}`
  t.ok(manual.includes(score), `the manual gives the score: ${score} ${kind}`)
}
