// Package openapi is the server's side of openapi.yaml: its models, and the
// interface that package api implements.
package openapi

//go:generate oapi-codegen -config codegen.yaml ../../openapi.yaml
