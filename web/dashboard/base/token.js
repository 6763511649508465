// The API token. It lasts as long as the tab, unless the user asks for it to be remembered.
const KEY = "tiletune.token";

export const token = () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);

export const onTokenOfOtherTab = (act) =>
  addEventListener("storage", ({ key }) => key === KEY && act());

export function forgetToken() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
}

export function keepToken(text, remember) {
  forgetToken();
  (remember ? localStorage : sessionStorage).setItem(KEY, text);
}
