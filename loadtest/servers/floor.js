// Compiles and starts the do-nothing server, with the origin's first page as its one answer.
import { execFileSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import getPort from 'get-port'
import { catalogue } from '../support/crowd.js'
import { renderPage } from '../support/page.js'
import { scratchDirectory, startServer } from '../support/processes.js'
import { visit } from '../support/visit.js'

const source = fileURLToPath(new URL('floor.c', import.meta.url))

export async function startFloor(origin, { cpus, closesConnections }) {
  const directory = scratchDirectory()
  const [program, answer] = [join(directory, 'floor'), join(directory, 'answer')]
  execFileSync('cc', ['-O2', '-o', program, source])

  const { page } = await visit(origin, catalogue(1)(0))
  const connection = closesConnections ? 'Connection: close\r\n' : ''
  writeFileSync(
    answer,
    `HTTP/1.1 200 OK\r\n${connection}Content-Length: ${page.bytes}\r\n\r\n${renderPage(page)}`,
  )

  const port = await getPort()
  return startServer([program, port, answer, closesConnections ? 'close' : 'keep'], { port, cpus })
}
