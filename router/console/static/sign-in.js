// The operator's link carries its secret after the #, which reaches no server until this form is sent.
function takeLink() {
  const secret = location.hash.slice(1);
  if (!secret) return;
  history.replaceState(null, "", location.pathname);
  document.getElementById("token").value = secret;
  document.getElementById("by-token").hidden = true;
  document.getElementById("by-link").hidden = false;
  document.querySelector("form button").focus();
}

takeLink();
addEventListener("hashchange", takeLink);
