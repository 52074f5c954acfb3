import fc from 'fast-check'
import t from 'tap'
import { Roster } from '../dist/herd/roster.js'
import { times } from './support/waiting.js'

const toggles = fc.array(fc.nat(19), { maxLength: 30 })

t.test('a walk meets everyone who stays throughout, once, whoever comes and goes', async (t) => {
  const property = fc.property(toggles, fc.array(toggles), (before, betweenSteps) => {
    const all = times(20, () => ({ position: -1 }))
    const [roster, model] = [new Roster(), new Set()]
    let staying = new Set()
    const toggle = (index) => {
      const change = model.has(all[index]) ? 'delete' : 'add'
      for (const set of [roster, model]) set[change](all[index])
      staying.delete(all[index])
    }
    before.forEach(toggle)
    staying = new Set(model)
    const met = []
    for (const member of roster) {
      if (!model.has(member)) return false
      betweenSteps[met.push(member) - 1]?.forEach(toggle)
    }
    return roster.size === model.size && met.filter((member) => staying.has(member)).length === staying.size
  })
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 500 }))
})
