// Every page works without this script. It adds the design system's behaviour, and live updates.
import { initAll } from "./nhsuk/nhsuk-frontend.min.js";

const POLL_MILLISECONDS = 1500;
let latestRequest = 0;

// Bring the page's `data-live` regions up to date. False if a later request overtook this one.
async function update(address) {
  const request = ++latestRequest;
  const response = await fetch(address);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (request !== latestRequest) return false;
  if (response.redirected) location.assign(response.url);
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (!fresh) continue;
    region.toggleAttribute("data-pending", fresh.hasAttribute("data-pending"));
    if (fresh.innerHTML !== region.lastServed) {
      region.lastServed = fresh.innerHTML;
      region.replaceChildren(...fresh.childNodes);
    }
  }
  return true;
}

async function watch() {
  while (document.querySelector("[data-pending]")) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    // If the service is restarting, the next turn will try again.
    if (!document.hidden) await update(location.href).catch(() => {});
  }
}

for (const region of document.querySelectorAll("[data-live]")) region.lastServed = region.innerHTML;

for (const slider of document.querySelectorAll("input[data-labels]")) {
  slider.addEventListener("input", async () => {
    slider.setAttribute("aria-valuetext", JSON.parse(slider.dataset.labels)[slider.value]);
    const address = `?${new URLSearchParams(new FormData(slider.form))}`;
    if (await update(address)) history.replaceState(null, "", address);
  });
}

// Paper cannot be unfolded.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  folded.forEach((details) => (details.open = true));
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), {
    once: true,
  });
});

document.body.classList.add("js-enabled", "nhsuk-frontend-supported");
initAll();
watch();
