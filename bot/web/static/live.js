// Sends forms without leaving the page, and keeps the parts marked data-live up to date.

const POLL_MS = 1000;
const WHOLE_PAGE_EVERY = 5; // The polls between ask only for what data-poll names.
const NOTICE_MS = 5000;
// A card that slides under the pointer must not take a click that was meant for the one before.
const SETTLE_MS = 500;

const notice = document.getElementById("notice");
const shown = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));
let hiding;

function tell(words) {
  notice.textContent = words;
  notice.hidden = !words;
  clearTimeout(hiding);
  hiding = setTimeout(() => (notice.hidden = true), NOTICE_MS);
}

async function fetchText(address, options) {
  const response = await fetch(address, options).catch(() => Promise.reject(new Error("Farhand does not answer.")));
  const words = await response.text();
  if (!response.ok) throw new Error(words);
  return words;
}

async function refresh(address) {
  if (!shown.size || !address) return;
  const page = new DOMParser().parseFromString(await fetchText(address), "text/html");
  for (const fresh of page.querySelectorAll("[data-live]")) {
    if (shown.get(fresh.id) === fresh.innerHTML) continue;
    shown.set(fresh.id, fresh.innerHTML);
    const buttons = fresh.querySelectorAll(".question button");
    buttons.forEach((button) => (button.disabled = true));
    setTimeout(() => buttons.forEach((button) => (button.disabled = false)), SETTLE_MS);
    document.getElementById(fresh.id).replaceWith(fresh);
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  const body = new URLSearchParams(new FormData(form, event.submitter));
  form.inert = true;
  try {
    tell(await fetchText(form.action, { method: "POST", body }));
    await refresh(location.href);
  } catch (error) {
    tell(error.message);
  }
  setTimeout(() => (form.inert = false), SETTLE_MS);
});

async function poll(count) {
  const address = count % WHOLE_PAGE_EVERY ? document.body.dataset.poll : location.href;
  if (!document.hidden) await refresh(address).catch((error) => tell(error.message));
  setTimeout(poll, POLL_MS, count + 1);
}

setTimeout(poll, POLL_MS, 1);
