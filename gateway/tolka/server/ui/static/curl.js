// A captured request as a command for a POSIX shell.

const SET_BY_CURL = /^(host|connection|content-length|content-type|accept.*|user-agent|origin|x-stainless-.*)$/;
const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** A request to the gateway takes its key from TOLKA_KEY. One to a provider needs that provider's key added. */
export function curl({ pane, method, url, headers, text }) {
  const address = new URL(url, location);
  for (const [name, value] of [...address.searchParams]) if (value === "[redacted]") address.searchParams.delete(name);
  const kept = Object.entries(headers).filter(([name, value]) => !SET_BY_CURL.test(name) && value !== "[redacted]");
  return [
    `curl -N -g -X ${quote(method)} ${quote(address.href)}`,
    pane === "asked" && '-H "authorization: Bearer $TOLKA_KEY"',
    ...kept.map(([name, value]) => `-H ${quote(`${name}: ${value}`)}`),
    // On standard input, since an agent's request is longer than an argument may be.
    text && "-H 'content-type: application/json' --data-binary @-",
  ]
    .filter(Boolean)
    .join(" \\\n  ")
    .replace(/^/, () => (text ? `printf %s ${quote(text)} |\n` : ""));
}
