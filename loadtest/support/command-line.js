// What the command lines of loadtest, bench and soak have in common.
import { InvalidArgumentError, program } from 'commander'

export function wholeNumber(text) {
  if (Number.isInteger(Number(text)) && Number(text) > 0) return Number(text)
  throw new InvalidArgumentError('Expected a whole number above 0.')
}

/** Reads the command line and gives the items it names: by default all that are not `slow`. */
export function chooseByName(items) {
  const lines = items.map(({ name, story, slow }) => `  ${name.padEnd(20)}${story}${slow ? ' (slow)' : ''}`)
  program
    .argument('[name...]', 'what to run; by default, all but the slow ones')
    .option('--all', 'the slow ones too')
    .addHelpText('after', `\nNames:\n${lines.join('\n')}`)
    .parse()
  if (program.args.length === 0) return items.filter(({ slow }) => !slow || program.opts().all)
  return program.args.map(
    (name) =>
      items.find((item) => item.name === name) ?? program.error(`No such name: ${name}\n${lines.join('\n')}`),
  )
}

/** Prints each expectation, a map of descriptions to booleans, and tells whether all were met. */
export function printVerdicts(expectations) {
  for (const [description, met] of Object.entries(expectations)) {
    console.log(`  ${met ? 'ok    ' : 'MISSED'} ${description}`)
  }
  return Object.values(expectations).every(Boolean)
}
