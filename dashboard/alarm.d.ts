export * from '../src/admin/alarm.js'
