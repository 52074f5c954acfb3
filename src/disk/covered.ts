import { covers, type Purge } from '../herd/purge.js'
import type { Row } from './rows.js'
import type { Tables } from './tables.js'

function* candidates(tables: Tables, partition: number, purge: Purge): Generator<Row | undefined> {
  const { all, tags = [], addresses = [], prefixes = [], anyQuery } = purge
  const onEachHost = (text: string) =>
    text[0] === '/' ? [...tables.hostnames(partition)].map((hostname) => hostname + text) : [text]
  for (const tag of tags) yield* tables.tagged(partition, tag)
  for (const address of addresses.flatMap(onEachHost)) {
    yield* tables.eachAt(partition, address)
    if (anyQuery) yield* tables.startingWith(partition, `${address}?`)
    yield undefined
  }
  for (const prefix of all ? [''] : prefixes.flatMap(onEachHost))
    yield* tables.startingWith(partition, prefix)
}

/**
 * The pages of a partition that a purge covers, found through the indexes. Each must be removed before the next is
 * asked for. Undefined is a step that found none.
 */
export function* coveredBy(purge: Purge, tables: Tables, partition: number): Generator<Row | undefined> {
  for (const row of candidates(tables, partition, purge))
    yield row && covers(purge, row.entry) ? row : undefined
}
