import { createRequire } from 'node:module'

export const { version: VERSION, description: DESCRIPTION }: { version: string; description: string } =
  createRequire(import.meta.url)('../package.json')
