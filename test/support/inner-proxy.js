// For the few tests that compare two ways through the server, or lower a limit that is not a setting.
import { readPurge } from '../../dist/admin/inputs.js'
import { readSettings } from '../../dist/config/load.js'
import { Herdgate } from '../../dist/runtime/herdgate.js'
import { site, testProxy } from './proxy.js'

async function start(settings, options) {
  const herdgate = await Herdgate.start(readSettings(settings), options)
  const purge = herdgate.purge.bind(herdgate)
  const reload = herdgate.reload.bind(herdgate)
  return Object.assign(herdgate, {
    reload: async (next) => reload(readSettings(next)),
    purge: (request) => purge(readPurge(herdgate.config, request)),
  })
}

/** A test proxy that also shows its `server` and its `site`. */
export async function innerProxy(t, settings, clock) {
  const proxy = await testProxy(t, settings, clock, start)
  const { server, sites } = proxy.herdgate.members
  return { ...proxy, server, site: sites.all[0].site }
}

export const innerSite = (t, script, settings) => site(t, script, settings, innerProxy)
