"""Reads and drives the interactive page, as Playwright holds it."""


def card(page, title):
    titles = page.locator(".card > title").all_text_contents()
    return page.locator(".card").nth(titles.index(title))


def numbers(page, row):
    titles = page.locator(".card > title").all_text_contents()
    return dict(zip(titles, page.locator(f".row.{row} .number").all_text_contents(), strict=True))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def written_sum(page):
    return " ".join(page.locator("#caption .sum").inner_text().split())


def field(page, label):
    return page.get_by_label(label, exact=True)


def labels(page):
    titles = page.locator(".label > title").all_text_contents()
    return dict(zip(titles, page.locator(".label text").all_text_contents(), strict=True))


def cells(page, selector):
    rows = page.locator(f"{selector} tr").all()
    return [row.locator("th, td:not(:has(input))").all_text_contents() for row in rows]
