#!/usr/bin/env bash
# The client for the conformance suite, which gives the server's address. It does what a user
# would: add the server, call its first tool, and sign in when troop says so.
set -euo pipefail

node -p '
    const given = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
    const oauth = {
        clientId: given.client_id,
        clientSecret: given.client_secret,
        clientMetadataUrl: "https://conformance-test.local/client-metadata.json",
    };
    JSON.stringify({ mcpServers: { it: { url: process.argv[1], oauth } } })' "$1" >servers.json
"$TROOP" mcp import servers.json

case $MCP_CONFORMANCE_SCENARIO in
initialize) use=(mcp show it) ;;
tools_call) use=(tool run it__add_numbers '{"a": 2, "b": 3}') ;;
sse-retry) use=(tool run it__test_reconnection) ;;
*) use=(tool run it__test-tool) ;;
esac

for _ in 1 2; do
    "$TROOP" --allow mcp:it "${use[@]}" && exit
    BROWSER="curl --silent --location" "$TROOP" mcp login it </dev/null
done
"$TROOP" --allow mcp:it "${use[@]}"
