// Shows the server's OpenAPI schema.

import { element, fetchJson } from "./common.js";

const EXAMPLE_COLUMNS = 6;

/** A description, in which `backticks` mark code. */
function prose(text) {
  return text.split("`").map((piece, index) => (index % 2 ? element("code", {}, piece) : piece));
}

function terms(title, entries) {
  if (!entries.length) return null;
  const list = element("dl");
  for (const [name, meaning] of entries) {
    list.append(element("dt", {}, element("code", {}, name)), element("dd", {}, ...meaning));
  }
  return element("div", {}, element("h3", {}, title), list);
}

function example(path, columns) {
  const row = Object.fromEntries(
    Object.keys(columns)
      .slice(0, EXAMPLE_COLUMNS)
      .map((name) => [name, null]),
  );
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const address = new URL(`.${path}`, location.href).href;
  const command = `curl ${quoted(address)} --json ${quoted(JSON.stringify({ rows: [row] }))}`;
  const advice = "Put a value in place of each null. A multipart form with a field for each column also makes a row.";
  return element("div", {}, element("h3", {}, "Example"), element("pre", {}, command), element("p", {}, advice));
}

function route(path, method, operation) {
  const columns = operation.requestBody?.content["application/json"].schema.properties.rows.items.properties;
  const options = (operation.parameters ?? []).map((option) => [option.name, prose(option.description)]);
  const refusals = Object.entries(operation.responses).filter(([status]) => status !== "200");
  return element(
    "section",
    { class: "card" },
    element("h2", {}, element("span", { class: "badge" }, method.toUpperCase()), ` ${path}`),
    element("p", {}, ...prose(operation.description)),
    columns && example(path, columns),
    terms(
      "Columns of a row",
      Object.entries(columns ?? {}).map(([name, column]) => [name, [column.description]]),
    ),
    terms("Query options", options),
    terms(
      "Refusals",
      refusals.map(([status, response]) => [status, prose(response.description)]),
    ),
  );
}

const routes = document.getElementById("routes");
try {
  const schema = await fetchJson("openapi.json");
  for (const [path, methods] of Object.entries(schema.paths)) {
    for (const [method, operation] of Object.entries(methods)) routes.append(route(path, method, operation));
  }
} catch (error) {
  routes.append(element("p", { class: "error", role: "alert" }, error.message));
}
