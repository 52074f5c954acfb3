#!/usr/bin/env node
import { CommanderError } from 'commander'
import { Exit, UsageError } from './failure.js'
import { createProgram } from './program.js'
import { printable } from './terminal.js'

const json = process.argv.includes('--json')

function fail(error: Error & { mistakes?: unknown }): void {
  const byCommander = error instanceof CommanderError
  // Help and the version end the parsing with an error too.
  if (byCommander && (error.exitCode === 0 || error.code === 'commander.help')) {
    process.exitCode = error.exitCode && Exit.usage
    return
  }
  const usage = byCommander || error instanceof UsageError
  const message = error.message.replace(/^error: /, '')
  const exit = () => process.exit(usage ? Exit.usage : Exit.failed)
  if (json)
    process.stdout.write(`${JSON.stringify({ ok: false, error: message, mistakes: error.mistakes })}\n`, exit)
  else {
    const lines = [...message.split('\n').map(printable), ...(usage ? ['(--help lists the options)'] : [])]
    process.stderr.write(`${lines.join('\n')}\n`, exit)
  }
}

await createProgram().parseAsync().catch(fail)
