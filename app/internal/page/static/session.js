// Signing out in one tab clears the others, which would otherwise go on showing what they have.

const tabs = new BroadcastChannel("ralphbot-signed-out");

tabs.addEventListener("message", () => {
  document.body.replaceChildren();
  location.reload();
});

document.querySelector("form.who").addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  const response = await fetch(form.action, { method: "POST" }).catch(() => null);
  if (!response?.ok) {
    form.submit(); // the server's own page says what went wrong
    return;
  }
  tabs.postMessage(null);
  location.assign(response.url);
});
