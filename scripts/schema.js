// Writes config/herdgate.schema.json, for editors, from the schema that checks the settings.
import { writeFileSync } from 'node:fs'
import { jsonSchema } from '../dist/config/json-schema.js'

writeFileSync(
  new URL('../config/herdgate.schema.json', import.meta.url),
  JSON.stringify(jsonSchema, undefined, 2),
)
