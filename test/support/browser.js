import { execFileSync } from 'node:child_process'
import { chromium } from 'playwright-core'

const QUIET = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-sync']

/** Headless Chromium, from $CHROMIUM or the PATH. It is closed when the test ends. */
export async function launchBrowser(t) {
  const executablePath = process.env.CHROMIUM ?? execFileSync('which', ['chromium']).toString().trim()
  const browser = await chromium.launch({ executablePath, args: QUIET })
  t.teardown(() => browser.close())
  return browser
}
