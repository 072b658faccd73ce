// Try a route from the OpenAPI page.

async function contentOf(response) {
  if (response.headers.get("Content-Type") === "image/jpeg") {
    return html("img", { src: URL.createObjectURL(await response.blob()), alt: "The answer" });
  }
  return html("pre", { tabindex: "0" }, JSON.stringify(await response.json(), null, 2));
}

for (const trial of document.querySelectorAll(".trial")) {
  trial.onsubmit = async (event) => {
    event.preventDefault();
    const [values, output] = [{ url: {}, form: {} }, trial.querySelector("output")];
    for (const input of trial.querySelectorAll("[data-in]")) {
      if (input.value) values[input.dataset.in][input.name] = input.files?.[0] ?? input.value;
    }
    const { method, path } = trial.dataset;
    const form = Object.keys(values.form).length ? values.form : undefined;
    output.replaceChildren("Waiting…");
    try {
      const response = await send(path, values.url, { method, form });
      const summary = html("code", {}, `${method} /${withParameters(path, values.url)} → ${response.status}`);
      output.replaceChildren(summary, html("div", {}, await contentOf(response)));
    } catch (error) {
      showFailure(output, "No answer", error, () => trial.requestSubmit());
    }
  };
}
