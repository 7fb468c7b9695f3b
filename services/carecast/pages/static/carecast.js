// Every page works without this script. It adds the design system's behaviour, and live updates.
import { initAll } from "./nhsuk/nhsuk-frontend.min.js";

// Watching stops in the end, or it would keep an unattended session open.
const WATCH_MINUTES = 20;
const served = new WeakMap();
const latestRequest = {};

// Bring some regions up to date from a fresh copy of the page.
async function update(selector, address) {
  const request = (latestRequest[selector] = {});
  const response = await fetch(address);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (request !== latestRequest[selector]) return;
  if (response.redirected) location.assign(response.url);
  for (const region of document.querySelectorAll(selector)) {
    const fresh = page.getElementById(region.id);
    if (!fresh) continue;
    region.toggleAttribute("data-pending", fresh.hasAttribute("data-pending"));
    // Left alone if nothing changed, so that the focus stays where it was.
    if (fresh.innerHTML !== (served.get(region) ?? region.innerHTML)) {
      served.set(region, fresh.innerHTML);
      region.replaceChildren(...fresh.childNodes);
    }
  }
}

async function watch() {
  let waited = 0;
  while (document.querySelector("[data-pending]") && waited < WATCH_MINUTES * 60_000) {
    const pause = Math.min(700 + waited / 10, 10_000);
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (document.hidden) continue;
    waited += pause;
    // If the service is restarting, the next turn will try again.
    await update("[data-live]", location.href).catch(() => {});
  }
}

document.addEventListener("input", ({ target: slider }) => {
  if (!slider.dataset.labels) return;
  slider.setAttribute("aria-valuetext", JSON.parse(slider.dataset.labels)[slider.value]);
  const address = `?${new URLSearchParams(new FormData(slider.form))}`;
  history.replaceState(null, "", address);
  update("[data-follows-slider]", address);
});

// Paper cannot be unfolded.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  folded.forEach((details) => (details.open = true));
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), {
    once: true,
  });
});

for (const region of document.querySelectorAll("[data-live]")) served.set(region, region.innerHTML);
document.body.classList.add("js-enabled", "nhsuk-frontend-supported");
initAll();
watch();
