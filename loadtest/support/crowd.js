// Crowds of anonymous visitors, made with autocannon. Every body is checked against the page asked for,
// and a request that got no answer is an error like any other.
import { setTimeout as sleep } from 'node:timers/promises'
import autocannon from 'autocannon'
import { ANONYMOUS, readPage, SITE } from './page.js'
import { latencyFigures } from './statistics.js'

const TIMEOUT_SECONDS = 60
/** autocannon spends a second's allowance at once, so an even rate takes several staggered instances. */
const WAVES_PER_SECOND = 20
/** A request that merely crossed a finishing page on the wire did not wait for it. */
const CROSSING_MS = 25

/** `path` is a string, or a function of the request's number. */
function newTally(server, { path, onAnswer }) {
  const latencies = []
  let [asked, sent, right, wrong, waited, oldestMs] = [0, 0, 0, 0, 0, 0]

  const request = {
    setupRequest(template, context) {
      context.path = typeof path === 'string' ? path : path(sent++)
      context.sentAt = Date.now()
      context.timer = performance.now()
      return { ...template, path: context.path }
    },
    onResponse(status, body, context, headers) {
      latencies.push(performance.now() - context.timer)
      onAnswer?.(new Headers(headers))
      if (status !== 200) return
      const page = readPage(body)
      if (page?.path !== context.path || page.visitor !== ANONYMOUS) return void wrong++
      right++
      if (page.finishedAt > context.sentAt + CROSSING_MS) waited++
      oldestMs = Math.max(oldestMs, context.sentAt - page.finishedAt)
    },
  }

  return {
    send(options) {
      asked += options.amount
      return autocannon({
        url: server.url,
        headers: { host: SITE },
        requests: [{ ...request }],
        timeout: TIMEOUT_SECONDS,
        sampleInt: 50,
        skipAggregateResult: true,
        ...options,
      })
    },
    figures: () => ({
      requests: asked,
      errors: asked - right,
      wrong,
      waited,
      oldestMs,
      ...latencyFigures(latencies),
    }),
  }
}

/** `clients` connect at once and make `requests` between them, each as soon as its last is answered. */
export async function rush(server, { clients, requests = clients, ...visits }) {
  const tally = newTally(server, visits)
  await tally.send({ connections: clients, amount: requests })
  return tally.figures()
}

/** `rate` visitors, spread evenly over each second, ask once a second, `seconds` times. */
export async function steady(server, { rate, seconds, ...visits }) {
  const tally = newTally(server, visits)
  const connections = rate / WAVES_PER_SECOND
  const waves = Array.from({ length: WAVES_PER_SECOND }, async (_, wave) => {
    await sleep((wave * 1000) / WAVES_PER_SECOND)
    await tally.send({
      connections,
      connectionRate: 1,
      amount: connections * seconds,
      ignoreCoordinatedOmission: true,
    })
  })
  await Promise.all(waves)
  return tally.figures()
}

/** A `path` that goes round `pages` pages. */
export const catalogue = (pages) => (number) => `/product/${number % pages}`

/** Asks once for each page of the catalogue, so that the server has them all. */
export async function fill(server, pages) {
  const { errors } = await rush(server, {
    clients: Math.min(pages, 50),
    requests: pages,
    path: catalogue(pages),
  })
  if (errors > 0) throw new Error(`${errors} of ${pages} pages failed while filling the store`)
}
