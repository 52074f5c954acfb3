// undici's index also loads fetch, WebSocket, caches and mocks, which take 4 MB in each process. These paths are not
// documented, so package.json allows only patch releases.
import { createRequire } from 'node:module'
import type * as undici from 'undici'

const require = createRequire(import.meta.url)

export const buildConnector: typeof undici.buildConnector = require('undici/lib/core/connect.js')
export const Client: typeof undici.Client = require('undici/lib/dispatcher/client.js')
export const Pool: typeof undici.Pool = require('undici/lib/dispatcher/pool.js')
