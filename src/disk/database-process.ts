// The program that holds the database. LMDB waits for the disk, and a damaged file or a full disk can end its
// process with a signal, so it is kept out of those that answer visitors.

import { type Channel, connect } from '../cluster/channel.js'
import { FrameSplitter } from '../cluster/frames.js'
import { tuneHeap } from '../heap.js'
import { readFrom } from '../node-internals.js'
import { readBuffer } from '../read-buffer.js'
import { type DatabaseCalls, type ProxyCalls, REQUEST_DESCRIPTOR, TOPIC, type Wanted } from './calls.js'
import { Database } from './database.js'
import { ReplyWriter } from './replies.js'
import { Tables } from './tables.js'

/** How much of the file may be mapped, and so be counted as memory in use. */
const MAX_MAPPED_BYTES = 8 * 2 ** 20
const CHECK_MEMORY_EVERY_MS = 50

const replies = new ReplyWriter()
let tables: Tables
let database: Database
let unmappedBytes = 0
let checkedAt = 0

function limitMemory(): void {
  if (performance.now() - checkedAt < CHECK_MEMORY_EVERY_MS) return
  checkedAt = performance.now()
  if (process.memoryUsage.rss() < unmappedBytes + MAX_MAPPED_BYTES) return
  tables.reopen()
  unmappedBytes = process.memoryUsage.rss()
}

const requests = new FrameSplitter((bytes, start, end) => {
  try {
    for (const wanted of JSON.parse(bytes.toString('utf8', start, end)) as Wanted[])
      database.read(wanted, replies)
    replies.flush()
    limitMemory()
  } catch (error) {
    proxy.cannotRead(error)
  }
})

const calls: DatabaseCalls = {
  open(opening) {
    tables = new Tables(opening.folder)
    database = new Database(tables, proxy)
    unmappedBytes = process.memoryUsage.rss()
    process.on('message', limitMemory)
    return database.open(opening)
  },
  configure: (settings) => database.configure(settings),
  write: (pages, now) => database.write(pages, now),
  supersede: (pages) => database.supersede(pages),
  purge: (purge, at) => database.purge(purge, at),
  holds: (address) => database.holds(address),
  find: (text, limit, site) => database.find(text, limit, site),
}

tuneHeap()
process.umask(0o077)
// These reach the whole process group, and the proxy still has pages to write when they do.
for (const signal of ['SIGINT', 'SIGHUP', 'SIGTERM']) process.on(signal, () => {})
process.on('disconnect', () => process.exit())
readFrom(REQUEST_DESCRIPTOR, readBuffer, (bytes, length) => requests.take(bytes, length)).on('error', () =>
  process.exit(),
)
const proxy = connect<ProxyCalls>(process as Channel, TOPIC, calls, ['used', 'cannotRead'])
