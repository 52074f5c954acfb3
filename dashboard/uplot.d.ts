// The admin listener serves the uplot package's module at this path.
export { default } from 'uplot'
