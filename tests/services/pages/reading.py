"""Read a page as a person would."""

from selectolax.lexbor import LexborHTMLParser


def nodes(response, selector, status=200):
    assert response.status_code == status, response.text[-2000:]
    return LexborHTMLParser(response.text).css(selector)


def texts(response, selector, status=200):
    return [" ".join(node.text().split()) for node in nodes(response, selector, status)]


def said(response, status=200):
    return texts(response, "main", status)[0]


def table(response, caption):
    rows = nodes(response, f'[aria-label="{caption}"] tbody tr')
    return [[" ".join(cell.text().split()) for cell in row.css("th, td")] for row in rows]


def press(client, page, button):
    """Send the first form of a page whose button begins with these words."""
    for form in nodes(client.get(page), "form[method=post]"):
        if form.css_first("button").text().startswith(button):
            fields = {
                f.attributes["name"]: f.attributes["value"] for f in form.css("[type=hidden]")
            }
            return client.post(form.attributes["action"], data=fields)
    raise AssertionError(f"{page} has no button “{button}”")
