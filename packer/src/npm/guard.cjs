// Node loads this before npm. npm picks a login by host alone, and keeps it along a redirect to another scheme or port.
// Every unencrypted request is made by `http.request`, so here it loses its login, unless it goes to a registry that
// the user named with `http:`.
'use strict'

const http = require('http')

const plainRegistries = process.env.ACPACK_PLAIN_REGISTRIES.split(' ')
const createRequest = http.request

http.request = (...parameters) => {
  const request = createRequest(...parameters)
  const origin = new URL(`http://${request.getHeader('host')}`).origin
  if (!plainRegistries.includes(origin)) {
    request.removeHeader('authorization')
  }
  return request
}
