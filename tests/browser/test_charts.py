from playwright.sync_api import expect

from foldstack_stacking import charts
from foldstack_stacking.metrics import get_metric
from tests.browser.visitor import DESKTOP, PHONE


def test_a_chart_never_widens_the_page_while_it_waits_to_be_redrawn(browser):
    figure = charts.fold_chart(get_metric("rmse"), ("Stack 1", [0.3, 0.4, 0.5])).figure
    page = browser.new_page(viewport=DESKTOP)
    page.set_content(
        '<div class="chart"><script type="application/json"></script><div class="chart-canvas"></div></div>'
    )
    page.evaluate("figure => document.querySelector('script').textContent = JSON.stringify(figure)", figure)
    # Plotly redraws a moment after the window is resized. That moment lasts here until the test ends it.
    page.evaluate("addEventListener('resize', event => event.isTrusted && event.stopImmediatePropagation())")
    page.add_style_tag(path=charts.ASSETS / "charts.css")
    page.add_script_tag(path=charts.plotly_bundle())
    page.add_script_tag(path=charts.ASSETS / "charts.js", type="module")
    expect(page.locator(".chart[data-drawn]")).to_have_count(1)

    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.evaluate("dispatchEvent(new Event('resize'))")
    page.wait_for_function("document.querySelector('.main-svg').getBoundingClientRect().right <= innerWidth")
    page.close()
