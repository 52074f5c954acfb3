#!/usr/bin/env node
import { createRequire } from 'node:module'
import { Command } from 'commander'

const { version, description } = createRequire(import.meta.url)('../../package.json')

const program = new Command('herdgate')
  .description(description)
  .version(version)
  .showHelpAfterError('(--help lists the options)')

// Each command is loaded only when it runs, which keeps the start quick.
program
  .command('serve')
  .description('run the proxy; SIGHUP reloads the file and SIGTERM finishes the requests in hand')
  .option('-c, --config <file>', 'the YAML file')
  .option('--origin <url>', 'run with no file, in front of this origin')
  .option('--listen <address>', 'with --origin: where visitors connect (default: 127.0.0.1:8080)')
  .option('--preset <name>', 'with --origin: built-in rules, such as wordpress')
  .action(async (options) => (await import('./serve.js')).serve(options))

try {
  await program.parseAsync()
} catch (error) {
  process.stderr.write(`${(error as Error).message}\n`)
  process.exit(1)
}
