import { existsSync, readFileSync } from 'node:fs'

const LIMITS = '/proc/self/limits'

/** It takes 2 MB for good, and looks up the name of each open socket. */
function reportedLimit(): number | string | undefined {
  const report = process.report.getReport() as { userLimits?: { open_files?: { soft: number | string } } }
  return report.userLimits?.open_files?.soft
}

const limit = existsSync(LIMITS)
  ? /^Max open files\s+(\d+)/m.exec(readFileSync(LIMITS, 'latin1'))?.[1]
  : reportedLimit()

/** How many this process may have open. */
export const DESCRIPTORS = Number(limit) || Infinity
