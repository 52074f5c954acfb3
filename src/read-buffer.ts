/** Every socket of a process reads into it, so its bytes last only until their listener returns. */
export const readBuffer = Buffer.allocUnsafeSlow(64 * 1024)
