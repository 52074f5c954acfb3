// What every coordinator must do. Time is real, since Redis keeps its own.
import { systemClock } from '../../dist/herd/clock.js'
import { times, until } from '../support/waiting.js'

const NEVER = 600_000
const FAILURE = { status: 503, reason: 'origin-error', responded: true }

/** The system's clock, with timers that end with the test. */
export function endingClock(t) {
  const cancels = []
  t.teardown(() => {
    for (const cancel of cancels) cancel()
  })
  return { ...systemClock, after: (...timer) => cancels[cancels.push(systemClock.after(...timer)) - 1] }
}

export function copyOf(id, key = 'tea', more = {}) {
  const bytes = Buffer.from([0, 255, 10, ...Buffer.from(id)])
  return {
    id,
    address: `shop.test/${key}`,
    keys: [key],
    tags: ['drinks'],
    age: 0,
    keepFor: NEVER,
    bytes,
    ...more,
  }
}

/** A claim whose turn can also be read, as `got`, once it has come. */
export function claimOn(member, key = 'tea', more = {}) {
  const claim = member.claim({ key, address: `shop.test/${key}`, lockTimeout: NEVER, ...more })
  claim.turn.then((turn) => Object.assign(claim, { got: turn }))
  return claim
}

export async function building(member, key, more) {
  const claim = claimOn(member, key, more)
  const { kind } = await claim.turn
  if (kind !== 'build') throw new Error(`expected to build, but got ${kind}`)
  claim.start()
  return claim
}

/** Resolves once all that was sent so far has been answered, by sending a purge the same way. */
export async function settle(...members) {
  for (const member of [...members, ...members]) await member.purge({ hard: true, addresses: ['nowhere/'] })
}

/** `makeMembers(t, count)` gives coordinators that belong together. */
export function coordinatorSuite(t, makeMembers) {
  const story = (name, tell) => t.test(name, async (t) => tell(t, await makeMembers(t, 4)))

  async function queue(members, more) {
    const [first, ...others] = members
    const holder = await building(first, 'tea', more)
    const waiters = others.map((member) => claimOn(member, 'tea', more))
    await settle(...members)
    return { holder, waiters, turns: () => Promise.all(waiters.map((claim) => claim.turn)) }
  }
  const kinds = (claims) => claims.map((claim) => claim.got?.kind ?? 'waiting').sort()

  story('of all who claim at once, one builds and the rest get its copy', async (t, members) => {
    const claims = members.flatMap((member) => times(3, () => claimOn(member)))
    const holder = await until(() => claims.find((claim) => claim.got))
    holder.start()
    await settle(...members)
    t.same(kinds(claims), ['build', ...times(11, () => 'waiting')])
    const copy = copyOf('one')
    holder.end({ kind: 'built', copy })
    for (const claim of claims.filter((claim) => claim !== holder)) {
      const turn = await claim.turn
      t.match(turn, { kind: 'copy', copy: { id: 'one', address: copy.address, tags: ['drinks'] } })
      t.same(Buffer.from(turn.copy.bytes), copy.bytes)
    }
  })

  story('keys do not hold each other up', async (t, [a, b]) => {
    await building(a, 'tea')
    t.same(await claimOn(b, 'cake').turn, { kind: 'build' })
  })

  story('a private answer frees every waiter at once', async (t, members) => {
    const { holder, turns } = await queue(members)
    holder.end({ kind: 'private', reason: 'set-cookie' })
    t.same(
      await turns(),
      times(3, () => ({ kind: 'private', reason: 'set-cookie' })),
    )
  })

  story('a failure is told to every waiter, and the key can be claimed again', async (t, members) => {
    const { holder, turns } = await queue(members)
    holder.end({ kind: 'failed', failure: FAILURE })
    t.same(
      await turns(),
      times(3, () => ({ kind: 'failed', failure: FAILURE })),
    )
    t.same(await claimOn(members[1]).turn, { kind: 'build' })
  })

  for (const result of [{ kind: 'abandoned' }, { kind: 'built' }]) {
    story(`a build that is ${result.kind} with no copy passes to one waiter`, async (t, members) => {
      const { holder, waiters } = await queue(members)
      holder.end(result)
      await until(() => waiters.some((claim) => claim.got))
      await settle(...members)
      t.same(kinds(waiters), ['build', 'waiting', 'waiting'])
    })
  }

  story('a waiter that leaves gets no turn, and frees nobody', async (t, members) => {
    const { holder, waiters } = await queue(members)
    waiters[0].end({ kind: 'abandoned' })
    waiters[1].end({ kind: 'built', copy: copyOf('forged') })
    await settle(...members)
    t.same(kinds(waiters), ['waiting', 'waiting', 'waiting'])
    holder.end({ kind: 'abandoned' })
    t.same(await waiters[2].turn, { kind: 'build' })
    t.same(kinds(waiters), ['build', 'waiting', 'waiting'])
  })

  story('a claim that is ended before its turn leaves no lock behind', async (t, [a, b]) => {
    claimOn(a).end({ kind: 'abandoned' })
    t.same(await claimOn(b).turn, { kind: 'build' })
  })

  story('a former holder cannot release the lock of the next', async (t, [a, b, c]) => {
    const former = await building(a)
    former.end({ kind: 'abandoned' })
    await building(b)
    const waiter = claimOn(c)
    former.end({ kind: 'private', reason: 'private' })
    await settle(a, b, c)
    t.equal(waiter.got, undefined)
  })

  story('each lockTimeout lets one more build start, up to three', async (t, members) => {
    const lockTimeout = 400
    const claims = members.map((member) => claimOn(member, 'tea', { lockTimeout }))
    for (const claim of claims) claim.turn.then(() => claim.start())
    await until(() => claims.filter((claim) => claim.got).length >= 3)
    // Another key's lock measures out two more lockTimeouts.
    await building(members[0], 'cake', { lockTimeout: lockTimeout * 2 })
    await claimOn(members[1], 'cake').turn
    t.same(kinds(claims), ['build', 'build', 'build', 'waiting'])
    const last = claims.find((claim) => !claim.got)
    claims.find((claim) => claim.got).end({ kind: 'built', copy: copyOf('first good answer') })
    t.match(await last.turn, { copy: { id: 'first good answer' } })
  })

  story('time in the queue does not count towards lockTimeout', async (t, [a, b]) => {
    const lockTimeout = 600
    const queued = claimOn(a, 'tea', { lockTimeout })
    await queued.turn
    const waiter = claimOn(b, 'tea', { lockTimeout })
    await building(a, 'cake', { lockTimeout: lockTimeout * 2 })
    await claimOn(b, 'cake').turn
    t.equal(waiter.got, undefined)
    queued.start()
    t.same(await waiter.turn, { kind: 'build' })
  })

  story(
    'when the second of two builds fails, a waiter need not sit out its lockTimeout',
    async (t, [a, b, c]) => {
      await building(a, 'tea', { lockTimeout: 500 })
      const second = await building(b)
      const waiter = claimOn(c)
      await settle(a, b, c)
      second.end({ kind: 'failed', failure: FAILURE })
      t.match((await waiter.turn).kind, /build|failed/)
    },
  )

  story('a later claimant gets the copy, unless it has refused that one', async (t, [a, b, c]) => {
    ;(await building(a)).end({ kind: 'built', copy: copyOf('one') })
    await settle(a)
    t.match(await claimOn(b).turn, { kind: 'copy', copy: { id: 'one' } })
    t.same(await claimOn(c, 'tea', { have: ['one', 'another'] }).turn, { kind: 'build' })
  })

  for (const scope of [
    { addresses: ['shop.test/tea'] },
    { prefixes: ['/t'] },
    { tags: ['drinks'] },
    { all: true },
  ]) {
    const [by] = Object.keys(scope)
    story(`a purge by ${by} withdraws a copy`, async (t, [a, b, c]) => {
      ;(await building(a)).end({ kind: 'built', copy: copyOf('one') })
      await settle(a)
      await b.purge({ hard: false, ...scope })
      t.same(await claimOn(c).turn, { kind: 'build' })
    })

    story(`a purge by ${by} beats a build that had started`, async (t, [a, b]) => {
      const { holder, waiters } = await queue([a, b])
      await b.purge({ hard: false, ...scope })
      holder.end({ kind: 'built', copy: copyOf('old') })
      t.same(await waiters[0].turn, { kind: 'build' })
    })
  }

  story('every listener hears every purge once, in one order', async (t, members) => {
    const heard = members.map((member) => {
      const tags = []
      member.onPurge(async (purge) => tags.push(...(purge.tags ?? [])))
      return tags
    })
    await Promise.all(times(200, (n) => members[n % 4].purge({ hard: true, tags: [`${n}`] })))
    await settle(...members)
    t.equal(new Set(heard[0]).size, 200)
    t.equal(heard[0].length, 200)
    for (const tags of heard) t.same(tags, heard[0])
  })

  story("a purge is acknowledged with its own member's count, once that member has it", async (t, [a]) => {
    let confirm
    const stop = a.onPurge(() => new Promise((resolve) => (confirm = resolve)))
    let covered
    const acknowledged = a.purge({ hard: true, all: true }).then((count) => (covered = count))
    await until(() => confirm)
    stop()
    await settle(a)
    t.equal(covered, undefined)
    confirm(7)
    t.equal(await acknowledged, 7)
  })
}
