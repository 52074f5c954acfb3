import fc from 'fast-check'
import t from 'tap'
import { PurgeIndex } from '../../dist/cluster/purge-index.js'
import { covers } from '../../dist/herd/purge.js'

const few = (...items) => fc.array(fc.constantFrom(...items), { maxLength: 2 })
const ADDRESSES = ['shop.test/', 'shop.test/tea', 'blog.test/tea', ':key', ':a/tea']
const purge = fc.record(
  {
    all: fc.constantFrom(false, false, false, true),
    addresses: few(...ADDRESSES, '/tea', '/'),
    prefixes: few('/t', 'blog.test/'),
    tags: few('a', 'b', '/tea'),
    onlyVolatile: fc.boolean(),
  },
  { requiredKeys: [] },
)
const labels = fc.record({
  address: fc.constantFrom(...ADDRESSES),
  tags: few('a', 'c'),
  volatile: fc.boolean(),
})

t.test('the index agrees with trying every purge in turn', async (t) => {
  const agrees = (purges, labels, trimmed, after) => {
    const index = new PurgeIndex()
    for (const [number, purge] of purges.entries()) index.add(number, purge)
    for (const [number, purge] of purges.slice(0, trimmed).entries()) index.delete(number, purge)
    const kept = purges.slice(Math.max(trimmed, after + 1))
    return index.covers(labels, after) === kept.some((purge) => covers(purge, labels))
  }
  const property = fc.property(fc.array(purge, { maxLength: 5 }), labels, fc.nat(3), fc.nat(2), agrees)
  t.doesNotThrow(() => fc.assert(property, { seed: 6, numRuns: 3000 }))
})
