"""What the names of event types mean. docs/events.md lists them."""

import re
from typing import Literal, NamedTuple, TypeAlias

Meaning: TypeAlias = Literal[
    "view",
    "like",
    "cart",
    "purchase",
    "rating",
    "dislike",
    "seen",
    "undo-like",
    "undo-cart",
    "undo-purchase",
    "ignored",
]

# Plain words first; then GA4, Segment, Shopify, Retailrocket and Google's retail and media events.
BUILT_IN: dict[Meaning, str] = {
    "view": """
        view click read play watch listen open visit page_view
        view_item select_item select_content select_promotion
        product_viewed product_clicked video_playback_started video_content_started
        group_view recom_tap detail_page_view media_play""",
    "like": """
        like wishlist favorite favourite star bookmark save share follow thumbs_up upvote
        add_to_wishlist product_added_to_wishlist product_shared add_to_list
        video_playback_completed video_content_completed""",
    "cart": """
        cart basket checkout
        add_to_cart begin_checkout add_shipping_info add_payment_info
        product_added wishlist_product_added_to_cart checkout_started
        product_added_to_cart checkout_contact_info_submitted checkout_address_info_submitted
        checkout_shipping_info_submitted payment_info_submitted
        add_to_basket recom_add_to_basket checkout_start""",
    "purchase": """
        purchase buy order transaction subscribe
        order_completed checkout_completed purchase_complete""",
    "rating": "rating rate review product_reviewed",
    "dislike": "dislike thumbs_down downvote not_interested report",
    "seen": "skip",
    "undo-like": """
        unlike unfollow unfavorite unfavourite unstar unsave
        remove_from_wishlist product_removed_from_wishlist""",
    "undo-cart": "remove_from_cart remove_from_basket product_removed product_removed_from_cart",
    "undo-purchase": "refund return unsubscribe order_refunded order_cancelled order_canceled",
    "ignored": """
        impression search
        view_item_list view_promotion view_search_results view_cart
        product_list_viewed product_list_filtered cart_viewed video_content_playing
        collection_viewed search_submitted recom_block_viewed
        home_page_view category_page_view shopping_cart_page_view""",
}

OF_LIKES: tuple[Meaning, ...] = ("view", "like", "cart", "purchase", "rating")

WEIGHTS: dict[Meaning, float] = {
    "view": 1.0,
    "like": 2.0,
    "cart": 3.0,
    "purchase": 4.0,
    "rating": 1.0,
    "dislike": -1.0,
}
"""Any other meaning has none."""


class Sense(NamedTuple):
    """How one type is understood."""

    meaning: Meaning
    weight: float
    is_known: bool
    is_stored: bool
    is_impression: bool
    """It only says that the item was shown, even if that is taught to count as seen."""


def folded(name: str) -> str:
    """Names that differ only in case, spaces, `_` and `-` are the same."""
    return re.sub(r"[\s_-]", "", name.lower())


_MEANINGS = {folded(name): meaning for meaning in BUILT_IN for name in BUILT_IN[meaning].split()}


def sense_of(name: str, taught: Meaning | None, weight: float | None) -> Sense:
    """A weight wins over a meaning that it contradicts."""
    built_in = _MEANINGS.get(folded(name))
    meaning = taught or built_in or "view"
    is_known = bool(taught or built_in) or weight is not None
    if weight is None:
        weight = WEIGHTS.get(meaning, 0.0)
    elif weight <= 0:
        meaning = "dislike" if weight else "seen"
    elif WEIGHTS.get(meaning, 0.0) <= 0:
        meaning = "view"
    is_impression = meaning == "ignored" or (built_in == "ignored" and meaning in ("seen", "view"))
    return Sense(meaning, weight, is_known, not meaning == built_in == "ignored", is_impression)
