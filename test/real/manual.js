import { readFileSync } from 'node:fs'

const deploying = readFileSync(new URL('../../docs/deploying.md', import.meta.url), 'utf8')

/** The code blocks of docs/deploying.md in one language, so that what it tells users is what is tested. */
export function manualBlocks(language) {
  const blocks = deploying.matchAll(new RegExp(`^( *)\`\`\`${language}\\n(.*?)\`\`\``, 'gms'))
  return [...blocks].map(([, indent, code]) => code.replace(new RegExp(`^${indent}`, 'gm'), ''))
}
