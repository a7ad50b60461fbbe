"""Opens the page and reads its list of clips."""

from vidgraph.report.page import write_page

MARKUP = '</script><script>window.ran = 1</script><img src=x onerror="window.ran = 1"> <!-- Zoë'


def listed(page):
    return page.locator("#clip-list .name").all_text_contents()


def opened(browser, runs, folder):
    write_page(runs, {}, folder / "benchmarks", folder / "report.html")
    page = browser.new_page()
    page.goto((folder / "report.html").as_uri())
    return page


def open_name(page):
    return page.text_content("#clip h3 a")
