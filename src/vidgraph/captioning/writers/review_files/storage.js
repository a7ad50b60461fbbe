// The browser's storage, which all tabs share. What it refuses is held until the tab closes.
const storage = {
  unstored: new Map(),

  entries() {
    try {
      return new Map([...Object.entries(localStorage), ...this.unstored]);
    } catch {
      return new Map(this.unstored);
    }
  },

  get(key) {
    try {
      return JSON.parse(this.unstored.get(key) ?? localStorage.getItem(key));
    } catch {
      return null;
    }
  },

  set(key, value) {
    try {
      localStorage.setItem(key, JSON.stringify(value));
      this.unstored.delete(key);
    } catch {
      this.unstored.set(key, JSON.stringify(value));
    }
  },

  remove(key) {
    this.unstored.delete(key);
    try {
      localStorage.removeItem(key);
    } catch {} // Then it was never stored.
  },
};
